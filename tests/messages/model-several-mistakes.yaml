data: {y: [1.2, 0.7]}
priors:
  mu: Normal(0, 10)
  sigma: HalfNromal(scale=1)
likelihood:
  y: Normal(mu, sd=sigma)
questions:
  positive: P(nu > 0)
