data: {x: [1, 2], y: [2, 5]}
priors:
  b: Normal(0, sd=1)
likelihood:
  x: Normal(b * y, sd=1)
  y: Normal(b * x, sd=1)
