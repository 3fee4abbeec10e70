data:
  n: 10
  y: 7
priors:
  theta: Beta(1, 1)
likelihood:
  y: Binomial(n, theta)
scenarios:
  strong:
    theta: Beta(10, 10)
