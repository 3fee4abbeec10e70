data:
  file: {path: model-series.csv, drop_missing: true}
priors:
  drift: Flat()
likelihood:
  y: Normal(drift + lag(y), sd=1)
