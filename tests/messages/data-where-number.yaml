data:
  file: {path: data-where.csv, where: age}
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
