data:
  n: 10
  y: 7
priors:
  theta: Beta(1, 1)
likelihood:
  7: Binomial(10, theta)
