priors:
  mu: Normal(0, 10)
