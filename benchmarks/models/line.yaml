data: data.csv
priors:
  a, b, c: Normal(mean=0, sd=10)
  sigma: HalfNormal(scale=5)
likelihood:
  y: Normal(mean=a + b * x + c * z, sd=sigma)
outputs:
  - summary
  - plot: posterior
questions:
  slope: E(b)
