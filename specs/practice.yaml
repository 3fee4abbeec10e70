title: Correlated intercepts and slopes
description: |
  Twelve people solve a puzzle six times each. Do those who start slowest improve fastest? Each person's intercept and
  slope are a pair from a bivariate normal, whose correlation has an LKJ prior. The data are simulated, with means 60
  and −3, sds 8 and 1.2, a correlation of −0.6 and errors with an sd of 2.
data: puzzles.csv
priors:
  mu[2]: Normal(mean=[60, 0], sd=[20, 5])
  tau[2]: HalfNormal(scale=[10, 2])
  R[2, 2]: LKJ(2)
  B[person, 2]: MvNormal(mu, covariance=diag(tau) @ R @ diag(tau))
  sigma: HalfNormal(scale=5)
likelihood:
  seconds: Normal(mean=B[person, 0] + B[person, 1] * attempt, sd=sigma)
outputs:
  - summary: [mu, tau, "R[0, 1]", sigma]
  - plot: fit
  - diagnostics
questions:
  learning:
    text: By how many seconds does the average person's time change with each attempt?
    answer: E(mu[1])
  correlation:
    text: What is the posterior mean of the correlation between intercept and slope?
    answer: E(R[0, 1])
