data:
  x: [1, 2, 3, 4]
  g: [A, B, A, C]
  y: [1.2, 0.8, 2.1, 3]
priors:
  a[g]: Normal(0, sd=10)
  b: Normal(0, sd=10)
derived:
  mu: a[g] + b * x
likelihood:
  y: Normal(mu, sd=1)
questions:
  q: HDI(g)
