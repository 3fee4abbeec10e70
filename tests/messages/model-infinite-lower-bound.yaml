priors:
  k: Mass(0.5^k, lower=inf)
