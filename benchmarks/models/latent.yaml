data: data.csv
priors:
  rho: Gamma(25, rate=4)
  alpha: HalfNormal(scale=2)
  f[row]: GP(mean=0, covariance=alpha^2 * squared_exponential(x, length=rho))
likelihood:
  k: Poisson(exp(f))
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
