data: data.csv
priors:
  T[2, 2]: Dirichlet([1, 1])
  mu[2]: Ordered(Normal([3, 10], sd=1))
  z[row]: Chain(Categorical([0.5, 0.5]), Categorical(T[lag(z)]))
likelihood:
  y: Normal(mu[z], sd=1)
inference: {chains: 4, draws: 2500}
outputs:
  - summary: [T, mu]
  - plot: posterior
