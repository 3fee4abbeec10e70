priors:
  a: Normal(null, sd=1)
