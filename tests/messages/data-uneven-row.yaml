data: data-uneven-row.csv
priors:
  mu: Normal(0, sd=1)
