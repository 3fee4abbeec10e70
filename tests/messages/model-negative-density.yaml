priors:
  theta: Density(1 - 2 * theta, lower=0, upper=1)
