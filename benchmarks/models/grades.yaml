data: data.csv
priors:
  b, c: Normal(mean=0, sd=2)
  cuts[3]: Ordered(Normal(mean=0, sd=3))
likelihood:
  y: OrderedLogistic(location=b * x + c * z, cutpoints=cuts)
inference: {chains: 4, draws: 1000}
outputs:
  - summary
  - plot: posterior
questions:
  stronger: P(b > c)
