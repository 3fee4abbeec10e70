data:
  n: 10
  y: 7
priors:
  theta: Beta(1, 1)
likelihood:
  y: Binomial(n, theta)
questions:
  q: P(new(y) == 1 or 2)
