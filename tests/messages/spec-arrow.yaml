priors:
  mu: Normal(0, sd=1)
derived:
  twice <- 2 * mu
