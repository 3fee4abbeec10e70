data:
  file: {path: data-where.csv, where: y < 3}
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
scenarios:
  other:
    data: {y: [4, 5]}
