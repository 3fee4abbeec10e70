data: data-total-row.csv
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
