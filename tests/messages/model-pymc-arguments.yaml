priors:
  mu: Normal(mu=0, sigma=10)
