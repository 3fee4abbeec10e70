priors:
  a[101]: Normal(0, sd=1)
questions:
  q: E(contrasts(a))
