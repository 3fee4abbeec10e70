data: {y: [0, 0, 0]}
priors:
  rate: Density(1 / rate, lower=0)
likelihood:
  y: Poisson(rate)
