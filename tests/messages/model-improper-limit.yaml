priors:
  theta: Beta(0, 1)
