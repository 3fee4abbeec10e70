data:
  file: {path: data-where.csv, where: 1 < 2}
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
