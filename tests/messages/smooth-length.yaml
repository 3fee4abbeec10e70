data:
  x: [1, 2, 4, 7]
  y: [0.5, 1.1, 0.2, 0.9]
priors:
  r: Normal(0, sd=1)
  f[row]: GP(0, squared_exponential(x, length=r))
likelihood:
  y: Normal(f, sd=1)
