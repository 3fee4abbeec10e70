data: data.csv
priors:
  level: Normal(mean=0, sd=10)
  first, second: Normal(mean=0, sd=1)
  sigma: HalfNormal(scale=3)
likelihood:
  y: Normal(mean=level + first * lag(y, 1) + second * lag(y, 2), sd=sigma)
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
questions:
  cycles: P(first^2 + 4 * second < 0)
