data:
  y: [1.2, 0.8, 2.1]
  x: [1, 2, 3]
priors:
  mu: Normal(0, sd=10)
  b: Flat()
likelihood:
  y: Normal(mu + b * y, sd=1)
questions:
  q: E(b)
