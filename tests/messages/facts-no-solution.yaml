priors:
  x: Gamma(mean=2, mode=3)
