data: ../elsewhere.csv
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
