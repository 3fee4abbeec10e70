data: {x: [1, 2, 3], y: [0, 2, 5]}
priors:
  a, b: Normal(0, sd=2)
likelihood:
  y: Poisson(a + b * x)
