data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  x[row]: Chain(Flat(), Normal(lag(x), sd=1))
likelihood:
  y: Normal(x, sd=1)
