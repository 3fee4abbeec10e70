data:
  y: [1, 0]
priors:
  m: Normal(0, sd=1)
likelihood:
  y: LogNormal(meanlog=m, sdlog=1)
