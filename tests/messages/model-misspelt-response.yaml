data: model-plants.csv
priors:
  mu: Normal(0, sd=10)
likelihood:
  grwoth: Normal(mu, sd=1)
