data: data.csv
priors:
  theta: Beta(a=2, b=3)
likelihood:
  heads: Bernoulli(theta)
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
questions:
  mean: E(theta)
  interval: HDI(theta, 0.95)
