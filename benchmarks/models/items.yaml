data: data.csv
priors:
  spread: HalfNormal(scale=2)
  ability[person]: Normal(mean=0, sd=spread)
  difficulty[item]: Normal(mean=0, sd=2)
likelihood:
  right: Bernoulli(logit=ability[person] - difficulty[item])
inference: {chains: 4, draws: 1000}
outputs:
  - summary
  - plot: posterior
questions:
  gap: E(difficulty[1] - difficulty[0])
