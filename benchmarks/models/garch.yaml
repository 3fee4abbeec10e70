data: data.csv
priors:
  mu: Normal(0, sd=10)
  omega: HalfNormal(scale=5)
  alpha: Uniform(0, 1)
  beta: Uniform(0, 1 - alpha)
derived:
  v: omega + alpha * lag((y - mu)^2, first=0) + beta * lag(v, first=0.25)
likelihood:
  y: Normal(mu, sd=sqrt(v))
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
