title: Which factory made the batch?
description: |
  Three factories supply a shop, each with its own share of the orders and its own rate of faults. In a batch of
  {{ n }} parts from one of them, {{ faulty }} are faulty. An unknown can take labels, and can pick from a table.
  The numbers are invented.
data:
  fault_rate: {North: 0.02, South: 0.05, West: 0.1}
  n: 20
  faulty: 2
priors:
  factory: Categorical(North=0.6, South=0.3, West=0.1)
likelihood:
  faulty: Binomial(n, fault_rate[factory])
outputs:
  - derivation
  - plot: posterior
questions:
  west:
    text: What is the probability that the batch came from West?
    answer: P(factory == "West")
  fault_rate:
    text: What is the probability that one more part from this batch is faulty?
    answer: E(fault_rate[factory])
exercise:
  seed: 1
  vary:
    faulty: DiscreteUniform(1, 4)
