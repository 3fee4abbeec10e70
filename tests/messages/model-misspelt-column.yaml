data: model-plants.csv
priors:
  a, b: Normal(0, sd=10)
likelihood:
  growth: Normal(a + b * watr, sd=1)
