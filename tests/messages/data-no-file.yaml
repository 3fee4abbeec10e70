data: data-stray-wrd.csv
priors:
  mu: Normal(0, sd=1)
