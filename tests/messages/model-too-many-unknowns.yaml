priors:
  beta[5000000]: Normal(0, sd=1)
