data:
  y: data.csv
priors:
  mu: Normal(0, sd=10)
likelihood:
  y: Normal(mu, sd=1)
