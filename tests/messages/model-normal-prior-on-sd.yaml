data: {y: [1.2, 0.7]}
priors:
  sigma: Normal(0, sd=5)
likelihood:
  y: Normal(0, sd=sigma)
