data: {y: [1, 4, 2], g: [a, a, b]}
priors:
  m: Normal(mean(y, over=g)[0], sd=1)
