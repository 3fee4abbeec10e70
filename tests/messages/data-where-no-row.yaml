data:
  file: {path: data-where.csv, where: y > 5}
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
