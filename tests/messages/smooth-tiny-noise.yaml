data:
  x: [1, 2, 4, 7]
  y: [0.5, 1.1, 0.2, 0.9]
priors:
  f[row]: GP(0, squared_exponential(x, length=1))
likelihood:
  y: Normal(f, sd=1e-9)
