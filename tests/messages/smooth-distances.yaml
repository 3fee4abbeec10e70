data:
  x: [1, 2, 4, 7]
  y: [0.5, 1.1, 0.2, 0.9]
  D: [[0, 1, 1, 1], [2, 0, 1, 1], [1, 1, 0, 1], [1, 1, 1, 0]]
priors:
  f[row]: GP(0, squared_exponential(D, length=1))
likelihood:
  y: Normal(f, sd=1)
