data: data-infinite-cell.csv
priors:
  a: Flat()
likelihood:
  y: Normal(a * x, sd=1)
