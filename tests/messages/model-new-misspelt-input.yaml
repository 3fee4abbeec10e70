data: model-plants.csv
priors:
  b: Normal(0, sd=10)
likelihood:
  growth: Normal(b * water, sd=1)
questions:
  next: E(new(growth, watter=2))
