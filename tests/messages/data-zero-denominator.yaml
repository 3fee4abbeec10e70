data: {y: [1/0]}
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
