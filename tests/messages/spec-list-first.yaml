priors:
  mu: Normal(0, sd=1)
derived:
  z: [1, 2] * mu
