priors:
  mu: dnorm(0, 0.001)
