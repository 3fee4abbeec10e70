priors:
  mu: Normal(mean=0, sd=-1)
