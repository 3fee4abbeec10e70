data:
  y: [1, 2
priors:
  mu: Normal(0, sd=1)
