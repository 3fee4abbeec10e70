priors:
  theta: Beta(1, 1)
questions:
  interval: HDI(theta, 95)
