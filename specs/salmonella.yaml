title: Poisson regression
description: |
  Plates of salmonella were given doses of quinoline, and the colonies that reverted were counted. The predictive
  check shows counts that vary more than a Poisson allows.

  Data: N. E. Breslow (1984), *Extra-Poisson Variation in Log-linear Models*, as distributed in Julian Faraway's
  `faraway` package.
data: salmonella.csv
priors:
  a: Normal(mean=3, sd=2)
  b: Normal(mean=0, sd=1)
derived:
  mu: exp(a + b * log(dose + 10))
likelihood:
  colonies: Poisson(mu)
outputs:
  - summary
  - plot: {kind: fit, x: log(dose + 10)}
  - plot: ppc
questions:
  slope:
    text: What is the posterior mean of the slope?
    answer: E(b)
  count:
    text: How many colonies do you expect at a dose of 500?
    answer: E(new(mu, dose=500))
