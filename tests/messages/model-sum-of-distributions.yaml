data:
  n: 10
  y: 7
priors:
  theta: 0.5 * Beta(1, 1) + 0.5 * Beta(5, 5)
likelihood:
  y: Binomial(n, theta)
