data: model-plants.csv
priors:
  a[soil]: Normal(0, sd=10)
likelihood:
  growth: Normal(a[soil], sd=1)
questions:
  next: E(new(growth, soil="peat"))
