data:
  file: {path: data-where.csv, where: y > 1, matrix: y, axes: [a, b]}
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
