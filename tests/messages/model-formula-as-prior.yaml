data:
  n: 10
  y: 7
priors:
  theta: 2 * (1 - theta)
likelihood:
  y: Binomial(n, theta)
