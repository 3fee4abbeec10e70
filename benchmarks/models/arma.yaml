data: data.csv
priors:
  mu: Normal(0, sd=10)
  phi, theta: Normal(0, sd=2)
  sigma: HalfCauchy(scale=2.5)
derived:
  m: mu + phi * lag(y, first=mu) + theta * lag(e, first=0)
  e: y - m
likelihood:
  y: Normal(m, sd=sigma)
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
