title: A gamma-Poisson hierarchy, and its Gibbs sampler
description: |
  Ten pumps ran for different times, and their failures were counted. Each has its own rate, drawn from a gamma
  population. The full conditionals are what a Gibbs sampler would draw from, though here nothing needs sampling.

  Data: the pumps example of BUGS.
data:
  pump: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  time: [94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5]
  failures: [5, 1, 5, 14, 3, 19, 1, 1, 4, 22]
priors:
  alpha: Exponential(rate=1)
  beta: Gamma(shape=0.1, rate=1)
  lambda[pump]: Gamma(shape=alpha, rate=beta)
likelihood:
  failures: Poisson(lambda[pump] * time)
outputs:
  - conditionals
  - summary
  - plot: {kind: forest, of: lambda}
questions:
  shape:
    text: What is the posterior mean of the population's shape?
    answer: E(alpha)
  worst:
    text: What is the posterior mean of the rate of pump 10?
    answer: E(lambda[10])
