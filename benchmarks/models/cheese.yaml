data: data.csv
priors:
  beta[X]: Normal(mean=0, sd=1000)
  tau: Gamma(shape=0.001, rate=0.001)
derived:
  X: columns(1, Acetic, H2S, Lactic)
  mu: X @ beta
  sigma: 1 / sqrt(tau)
likelihood:
  taste: Normal(mean=mu, sd=sigma)
inference: {chains: 4, draws: 5000, target_accept: 0.95}
outputs:
  - summary
  - plot: posterior
  - r2
  - predict: {Acetic: 5.0, H2S: 7.1, Lactic: 1.5}
  - plot: trace
questions:
  lactic_matters: P(beta["Lactic"] > 0)
  new_cheese: HDI(new(taste, Acetic=5.0, H2S=7.1, Lactic=1.5), 0.95)
