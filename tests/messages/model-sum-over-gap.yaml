data: {y: [1, NA, 0]}
derived:
  k: sum(y)
priors:
  p: Beta(1, 1)
likelihood:
  k: Binomial(3, p)
