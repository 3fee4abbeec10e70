priors:
  mu: Normal(0, sd=1)
derived:
  x: repeat(1, 1e12)
