priors:
  mu: Normal(0, sd=1)
likelihood:
  y ~ Normal(mu, sd=1)
