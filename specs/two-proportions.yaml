title: Is one version better than the other?
description: |
  Two versions of a web page are shown to visitors, and their purchases are counted. Any function of the two rates has
  a posterior, so the question can be put directly. The numbers are invented.
data:
  version: [A, B]
  visitors: [120, 110]
  purchases: [12, 20]
priors:
  theta[version]: Beta(1, 1)
derived:
  gain: theta["B"] - theta["A"]
likelihood:
  purchases: Binomial(visitors, theta[version])
outputs:
  - plot: posterior
  - summary
questions:
  better:
    text: What is the probability that B sells more often than A?
    answer: P(gain > 0)
  gain:
    text: By how much, on average?
    answer: E(gain)
exercise:
  seed: 1
  vary:
    purchases: Binomial(visitors, [0.1, 0.16])
