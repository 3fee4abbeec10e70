priors:
  mu: Normal(mean=0, varience=4)
