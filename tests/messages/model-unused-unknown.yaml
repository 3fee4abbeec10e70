data: {y: [1.2, 0.7]}
priors:
  mu: Normal(0, sd=10)
  sigma: HalfNormal(scale=1)
likelihood:
  y: Normal(mu, sd=1)
