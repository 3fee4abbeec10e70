title: Testing a point null
description: |
  A coin shows {{ heads }} heads in {{ n }} tosses, which a classical test calls significant at 5%. To ask whether it
  is exactly fair, the prior must give that one value some probability. The numbers are invented.
data: {n: 100, heads: 61}
priors:
  theta: Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])
likelihood:
  heads: Binomial(n, theta)
outputs:
  - derivation
  - plot: posterior
questions:
  fair:
    text: What is the probability that the coin is fair?
    answer: P(theta == 0.5)
  bayes_factor:
    text: What is the Bayes factor in favour of fairness?
    answer: BF(theta == 0.5)
exercise:
  seed: 1
  vary:
    heads: DiscreteUniform(61, 68)
