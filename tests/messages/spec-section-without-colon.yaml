priors
  mu: Normal(0, sd=1)
