data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  x[row]: Chain(Point(0), Normal(lag(x), sd=1))
likelihood:
  y: Normal(x, sd=1)
