data: {y: [1, 2, 4, 3], g: [1, 1, 2, 2]}
priors:
  b: Normal(0, sd=1)
likelihood:
  y: Normal(b * lag(y, by=g), sd=1)
questions:
  q: E(new(y, g=3))
