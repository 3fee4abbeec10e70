priors:
  theta: beta(1, 1)
