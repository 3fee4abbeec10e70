priors:
  mu: Normal(0, sd=1)
   s: HalfNormal(scale=1)
