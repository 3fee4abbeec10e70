priors:
  theta: Beta(1, 1)
questions:
  average: mean(theta)
