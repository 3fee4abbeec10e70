data: data.csv
priors:
  mu: Normal(mean=0, sd=20)
  tau: HalfCauchy(scale=5)
  theta[school]: Normal(mean=mu, sd=tau)
likelihood:
  y: Normal(mean=theta[school], sd=se)
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
questions:
  school_a: E(theta["A"])
  a_beats_c: P(theta["A"] > theta["C"])
