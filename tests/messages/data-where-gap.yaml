data:
  file: {path: data-where.csv, where: age < 13}
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
