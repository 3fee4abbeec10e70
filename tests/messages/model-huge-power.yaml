priors:
  mu: Normal(9^9^9^9, sd=1)
