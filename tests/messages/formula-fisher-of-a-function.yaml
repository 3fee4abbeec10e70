data: {k: 3}
priors:
  p: Beta(2, 2)
likelihood:
  k: Binomial(9, p)
questions:
  information: Fisher(logit(p), 0)
