data: data-no-header.csv
priors:
  mu: Normal(0, sd=1)
