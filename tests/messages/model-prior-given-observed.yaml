data:
  n: 10
  y: 7
priors:
  theta: Beta(1, 1)
likelihood:
  y: Binomial(n, theta)
questions:
  q: Prior(E(theta | y == 7))
