data: {y: [0.2, 0.5]}
priors:
  t: Gamma(2, rate=1)
likelihood:
  y: Density(prod(y)^t, lower=0, upper=1)
