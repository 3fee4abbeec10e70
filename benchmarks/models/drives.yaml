data: data.csv
priors:
  T[2, 2]: Dirichlet([3, 3])
  phi[2], lam[2]: Ordered(Gamma(shape=1, rate=0.5))
  z[row]: Chain(Categorical([0.5, 0.5]), Categorical(T[lag(z)]))
likelihood:
  u: Exponential(rate=phi[z])
  v: Exponential(rate=lam[z])
inference: {chains: 4, draws: 1000}
outputs:
  - summary: [T, phi, lam]
  - plot: posterior
