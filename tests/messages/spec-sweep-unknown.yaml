data: {count: 3}
sweep:
  cuont: [1, 2]
priors:
  mu: Normal(0, sd=1)
