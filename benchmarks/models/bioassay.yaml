data: data.csv
priors:
  alpha: Normal(mean=0, sd=2)
  beta: Normal(mean=0, sd=10)
likelihood:
  deaths: Binomial(animals, logit=alpha + beta * log_dose)
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
questions:
  ld50: Median(-alpha / beta)
  risk: P(new(deaths, log_dose=0, animals=1) == 1)
