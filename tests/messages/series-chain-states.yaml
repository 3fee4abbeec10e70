data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  x[row]: Chain(Categorical([0.2, 0.3, 0.5]), Categorical([[0.5, 0.5], [0.1, 0.9], [0, 1]][lag(x)]))
likelihood:
  y: Normal(x, sd=1)
