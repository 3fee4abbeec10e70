data:
  x: [1, 2, 4, 7]
  y: [0.5, 1.1, 0.2, 0.9]
derived:
  B: bspline(0 * x, knots=1)
priors:
  w[B]: Normal(0, sd=1)
likelihood:
  y: Normal(B @ w, sd=1)
