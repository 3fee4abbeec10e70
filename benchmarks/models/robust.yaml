data: data.csv
priors:
  a: Normal(mean=15, sd=10)
  b: Normal(mean=0, sd=2)
  sigma: HalfNormal(scale=5)
likelihood:
  loss: StudentT(df=4, location=a + b * (air - 60), scale=sigma)
inference: {chains: 4, draws: 2500}
outputs:
  - summary
  - plot: posterior
questions:
  steep: P(b > 1)
