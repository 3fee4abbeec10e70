data:
  n: 10
  y: 7
priors:
  theta: [0.25, 0.5, 0.75]
likelihood:
  y: Binomial(n, theta)
