data:
  x: [3]
priors:
  theta: Density(2 * (1 - theta), lower=0, upper=1)
likelihood:
  x: Exponential(rate=theta)
outputs:
  - derivation: {n: [1, 2, 3]}
questions:
  density: PDF(theta, 0.25)
