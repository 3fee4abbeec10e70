title: Priors that try to say nothing
description: |
  A counter records few particles in four minutes, so even a vague prior matters. Jeffreys' prior is derived from the
  likelihood, and gives the same answers however the rate is measured; a flat prior does not. Neither has a finite
  integral, but both posteriors do. The numbers are invented.
data:
  y: [0, 2, 1, 0]
priors:
  lambda: Jeffreys()
likelihood:
  y: Poisson(lambda)
scenarios:
  Jeffreys: {}
  flat:
    priors:
      lambda: Flat(lower=0)
outputs:
  - derivation
  - plot: posterior
questions:
  mean:
    text: What is the posterior mean of the rate per minute?
    answer: E(lambda)
  limit:
    text: Below what value does the rate lie with probability 0.95?
    answer: Quantile(lambda, 0.95)
