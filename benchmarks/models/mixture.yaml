data: data.csv
priors:
  mu[2]: Ordered(Normal(0, sd=2))
  sigma[2]: HalfNormal(scale=2)
  w: Beta(5, 5)
likelihood:
  y: Mixture([w, 1 - w], [Normal(mu[0], sd=sigma[0]), Normal(mu[1], sd=sigma[1])])
inference: {chains: 4, draws: 1000}
outputs:
  - summary
  - plot: posterior
