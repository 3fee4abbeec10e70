data: {y: [0.3, 0.5, 1.2]}
priors:
  t: Normal(40, sd=5)
likelihood:
  y: Density(1 / (1 + y^3 * (1 + exp(-(t - 40)^2))), lower=0, upper=2)
