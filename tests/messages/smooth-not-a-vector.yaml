data:
  x: [1, 2, 4, 7]
  y: [0.5, 1.1, 0.2, 0.9]
priors:
  f: GP(0, matern(x, length=1, nu=1/2))
likelihood:
  y: Normal(f, sd=1)
