data: data-ambiguous-number.csv
priors:
  mu: Normal(0, sd=1)
likelihood:
  people: Normal(mu, sd=1)
