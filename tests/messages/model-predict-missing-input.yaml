data: model-plants.csv
priors:
  a[soil]: Normal(0, sd=10)
  b: Normal(0, sd=10)
likelihood:
  growth: Normal(a[soil] + b * water, sd=1)
outputs:
  - predict: {water: 2}
