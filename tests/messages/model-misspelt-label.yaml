data: model-plants.csv
priors:
  mu[soil]: Normal(0, sd=10)
likelihood:
  growth: Normal(mu[soil], sd=1)
questions:
  clay: E(mu["cley"])
