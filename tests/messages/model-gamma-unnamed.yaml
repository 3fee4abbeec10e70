priors:
  rate: Gamma(2, 4)
