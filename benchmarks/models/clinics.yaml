data: data.csv
priors:
  centre: Beta(a=2, b=2)
  weight: LogNormal(meanlog=3, sdlog=1)
  risk[row]: Beta(centre * weight, (1 - centre) * weight)
likelihood:
  events: Binomial(patients, risk[row])
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
questions:
  high: P(risk[0] > 0.2)
