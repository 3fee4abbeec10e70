title: A decision under uncertainty
description: |
  A baker pays 2 for a cake and sells it for 5; what is left at night is thrown away. A decision is judged by its
  expected profit over tomorrow's demand. The numbers are invented.
data:
  demand: [7, 11, 6, 9, 12, 8]
priors:
  lambda: Gamma(shape=2, rate=0.25)
likelihood:
  demand: Poisson(lambda)
outputs:
  - plot: {kind: posterior, of: new(demand)}
questions:
  best:
    text: The best stock is the quantile of demand at (5 − 2) / 5. What is it?
    answer: Quantile(new(demand), 0.6)
  profit:
    text: What profit can the baker expect from 9 cakes?
    answer: E(5 * min(new(demand), 9) - 2 * 9)
