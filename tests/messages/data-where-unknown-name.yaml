data:
  file: {path: data-where.csv, where: mu > 5}
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
