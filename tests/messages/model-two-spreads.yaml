priors:
  mu: Normal(mean=0, sd=2, variance=4)
