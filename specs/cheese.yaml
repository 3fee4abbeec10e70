title: Taste of cheese
description: |
  As cheddar matures, its chemistry changes. Tasters scored {{ taste | length }} cheeses from the Latrobe Valley of
  Victoria, and each was analysed for acetic acid and hydrogen sulphide (both on a log scale) and for lactic acid.
  How well do the three predict taste, and how will a new cheese score?

  Data: David S. Moore and George P. McCabe (1989), *Introduction to the Practice of Statistics*, as distributed in
  Julian Faraway's `faraway` package.
data: cheese.csv
priors:
  beta[X]: Normal(mean=0, sd=1000)
  tau: Gamma(shape=0.001, rate=0.001)
derived:
  X: columns(1, Acetic, H2S, Lactic)
  mu: X @ beta
  sigma: 1 / sqrt(tau)
likelihood:
  taste: Normal(mean=mu, sd=sigma)
# With `--method auto` the coefficients are integrated out, and nothing needs sampling.
inference: {method: mcmc, chains: 4, draws: 5000, target_accept: 0.95}
outputs:
  - data
  - summary
  - plot: posterior
  - r2
  - predict: {Acetic: 5.0, H2S: 7.1, Lactic: 1.5}
  - plot: trace
questions:
  lactic_matters: P(beta["Lactic"] > 0)
  new_cheese: HDI(new(taste, Acetic=5.0, H2S=7.1, Lactic=1.5), 0.95)
