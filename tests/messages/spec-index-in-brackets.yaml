priors:
  mu: Normal(0, sd=1)
outputs:
  - summary: [mu, b[1]]
