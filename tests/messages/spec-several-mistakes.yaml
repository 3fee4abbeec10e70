priors:
  mu: Normal(0, sd=2x)
  p: Beta(1, 1
liklihood:
  y: Normal(mu, sd=1)
inference: {method: nuts, draws: 0, tune: 5}
report: {level: 95}
