data: data-labels-nearly-agree.csv
priors:
  a[site]: Flat()
likelihood:
  y: Normal(a[site], sd=1)
