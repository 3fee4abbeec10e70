data:
  y: [950, 1,000]
priors:
  mu: Normal(0, sd=1)
