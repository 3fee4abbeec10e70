data: model-plants.csv
priors:
  mu[soil]: Normal(0, sd=10)
likelihood:
  growth: Normal(mu[soil], sd=1)
questions:
  in_clay: E(mu[clay])
