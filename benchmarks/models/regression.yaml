data: data.csv
priors:
  beta[X]: Normal(0, sd=10)
  sigma: Truncated(StudentT(df=3, location=0, scale=10), lower=0)
derived:
  X: columns(1, x1:x24)
likelihood:
  y: Normal(X @ beta, sd=sigma)
inference: {chains: 4, draws: 1000}
outputs:
  - summary
  - plot: posterior
