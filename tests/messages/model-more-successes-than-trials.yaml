data: {n: 10, y: 12}
priors:
  p: Beta(1, 1)
likelihood:
  y: Binomial(n, p)
