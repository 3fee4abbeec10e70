data:
  x: [1, NA, 3]
  y: [2.1, 3.9, 6.2]
priors:
  b: Normal(0, sd=10)
likelihood:
  y: Normal(b * x, sd=1)
