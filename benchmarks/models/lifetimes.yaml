data: data.csv
priors:
  a, b: Normal(mean=0, sd=5)
  sigma: HalfNormal(scale=2)
likelihood:
  hours: Censored(LogNormal(meanlog=a + b * load, sdlog=sigma), right=running)
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
questions:
  factor: E(exp(b))
