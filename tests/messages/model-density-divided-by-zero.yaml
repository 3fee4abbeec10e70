data: {y: 1}
priors:
  n: DiscreteUniform(0, 3)
likelihood:
  y: Density(exp(-y / n) / n, lower=0)
