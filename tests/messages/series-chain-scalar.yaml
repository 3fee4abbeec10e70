data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  x: Chain(Normal(0, sd=1), Normal(lag(x), sd=1))
likelihood:
  y: Normal(x, sd=1)
