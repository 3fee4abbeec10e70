priors:
  mu: Normal(0, sd=1)
derived:
  noise: Normal(0, sd=1)
