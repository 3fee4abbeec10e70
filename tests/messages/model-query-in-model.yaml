priors:
  theta: Beta(1, 1)
derived:
  centred: theta - E(theta)
