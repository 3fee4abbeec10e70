data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  x[row]: Chain(Normal(0, sd=1), Normal(0, sd=1))
likelihood:
  y: Normal(x, sd=1)
