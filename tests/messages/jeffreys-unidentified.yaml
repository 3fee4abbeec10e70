data: {y: [1, 2]}
priors:
  (a, b): Jeffreys()
likelihood:
  y: Normal(a + b, sd=1)
