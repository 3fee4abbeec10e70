priors:
  mu: Normal(0, sd=1)
derived:
  z: `body mass` / 2
