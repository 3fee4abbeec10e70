data: {y: [1, 2], w: [3, 4]}
priors:
  r: Gamma(1, rate=1)
likelihood:
  y: Weighted(Poisson(r), weights=w)
questions:
  most: E(max(rep(y)))
