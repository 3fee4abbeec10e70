title: A line that resists outliers
description: |
  A plant that oxidises ammonia loses more of it when it runs faster. A few of its 21 days lie far from the line, and
  errors with heavy tails let them pull on it less.

  Data: K. A. Brownlee (1965), *Statistical Theory and Methodology in Science and Engineering*, as distributed in
  `statsmodels`.
data: stackloss.csv
priors:
  a: Normal(mean=15, sd=10)
  b: Normal(mean=0, sd=2)
  sigma: HalfNormal(scale=5)
derived:
  mu: a + b * (air - 60)
likelihood:
  loss: StudentT(df=4, location=mu, scale=sigma)
outputs:
  - summary
  - plot: fit
questions:
  slope:
    text: What is the posterior mean of the slope?
    answer: E(b)
  scale:
    text: What is the posterior mean of the errors' scale?
    answer: E(sigma)
