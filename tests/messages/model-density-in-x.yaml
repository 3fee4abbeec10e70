priors:
  theta: Density(2 * x, lower=0, upper=1)
