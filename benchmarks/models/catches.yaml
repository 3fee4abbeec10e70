data: data.csv
priors:
  a, b, c, d: Normal(mean=0, sd=2)
derived:
  idle: invlogit(c + d * z)
likelihood:
  y: Mixture([idle, 1 - idle], [Point(0), Poisson(exp(a + b * x))])
inference: {chains: 4, draws: 1000}
outputs:
  - summary
  - plot: posterior
questions:
  ratio: E(exp(b))
