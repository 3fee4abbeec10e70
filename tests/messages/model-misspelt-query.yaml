priors:
  theta: Beta(1, 1)
questions:
  a: Prob(theta > 0.5)
  b: Quantil(theta, 0.5)
