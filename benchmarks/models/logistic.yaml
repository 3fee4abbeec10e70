data: data.csv
priors:
  a, b, c, d: Normal(mean=0, sd=2)
likelihood:
  y: Bernoulli(logit=a + b * x + c * z + d * w)
outputs:
  - summary
  - loo
  - plot: ppc
