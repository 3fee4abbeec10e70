title: A beta-binomial hierarchy
description: |
  Twelve hospitals report their operations and their deaths. Hospital A had no death in 47, but that does not make it
  free of risk. `unseen` asks about a hospital that is not in the data.

  Data: the surgical example of BUGS.
data:
  hospital: [A, B, C, D, E, F, G, H, I, J, K, L]
  operations: [47, 148, 119, 810, 211, 196, 148, 215, 207, 97, 256, 360]
  deaths: [0, 18, 8, 46, 8, 13, 9, 31, 14, 8, 29, 24]
priors:
  mu: Beta(1, 1)
  kappa: LogNormal(meanlog=4, sdlog=1.5)
  theta[hospital]: Beta(mu * kappa, (1 - mu) * kappa)
likelihood:
  deaths: Binomial(operations, theta[hospital])
outputs:
  - summary
  - plot: {kind: forest, of: theta}
questions:
  hospital_a:
    text: What is the posterior mean of the risk at hospital A?
    answer: E(theta["A"])
  elsewhere:
    text: What is the probability of no death in 50 operations at another hospital?
    answer: P(new(deaths, hospital=unseen, operations=50) == 0)
