priors:
  s ~ HalfNormal(scale=1)
  mu: Normal(0, sd=1)
