data:
  file: data-where.csv
  labels: [age]
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
