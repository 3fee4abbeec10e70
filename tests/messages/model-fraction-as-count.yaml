data: model-plants.csv
priors:
  rate: Gamma(1, rate=1)
likelihood:
  growth: Poisson(rate)
