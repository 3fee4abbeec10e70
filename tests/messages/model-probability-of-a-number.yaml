priors:
  theta: Beta(1, 1)
questions:
  q: P(theta)
