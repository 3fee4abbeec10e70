derived:
  y: summarised(n=16, mean=75.2, sd=7.3)
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=7)
outputs:
  - code: pymc
