data: data-stray-word.csv
priors:
  mu: Normal(0, sd=1)
likelihood:
  growth: Normal(mu, sd=1)
