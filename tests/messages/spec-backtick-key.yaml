priors:
  mu: Normal(0, sd=1)
likelihood:
  `body mass`: Normal(mu, sd=1)
