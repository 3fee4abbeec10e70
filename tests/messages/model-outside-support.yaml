data:
  y: [2, 0, -1, 4]
priors:
  rate: Gamma(1, rate=1)
likelihood:
  y: Poisson(rate)
