priors:
  theta: Beta(1, 1)
questions:
  above: theta > 0.5
