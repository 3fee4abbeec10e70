data: {x: [1, 2, 3]}
priors:
  mu: Normal(0, sd=1)
questions:
  none: x[x > 5] * E(mu)
  where: argmax(x[x > 5])
