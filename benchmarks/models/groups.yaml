data: data.csv
priors:
  mu, b, c: Normal(mean=0, sd=2)
  tau: HalfNormal(scale=1)
  a[group]: Normal(mean=mu, sd=tau)
likelihood:
  y: Bernoulli(logit=a[group] + b * x + c * z)
inference: {chains: 4, draws: 1000}
outputs:
  - summary
  - plot: posterior
questions:
  odds_ratio: E(exp(b))
