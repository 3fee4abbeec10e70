data: {y: [1.2, 0.7]}
priors:
  mu: Normal(0, sd=10)
likelihood:
  mu: Normal(y, sd=1)
