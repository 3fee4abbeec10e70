priors:
  k: Poisson(2)
questions:
  three: P(k = 3)
