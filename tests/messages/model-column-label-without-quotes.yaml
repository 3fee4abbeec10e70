data:
  x: [1, 2, 3, 4]
  g: [A, B, A, C]
  y: [1.2, 0.8, 2.1, 3]
priors:
  beta[X]: Flat()
derived:
  X: columns(1, x)
  mu: X @ beta
likelihood:
  y: Normal(mu, sd=1)
questions:
  q: E(beta[x])
