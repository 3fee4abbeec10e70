priors:
  x: Gamma(mean=2, mode=1, sd=1)
