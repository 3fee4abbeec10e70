title: Too many zeros
description: |
  Visitors who leave a lake are asked how many fish they caught. Some caught none, and some never fished. The data are
  simulated: 40% do not fish, and the rest catch a Poisson number with a mean of 2.5.
data:
  fish: [0, 1, 2, 3, 4, 5, 6, 7]
  visitors: [46, 13, 11, 16, 7, 5, 1, 1]
priors:
  idle: Beta(1, 1)
  lambda: Gamma(shape=2, rate=1)
derived:
  y: repeat(fish, visitors)
likelihood:
  y: Mixture([idle, 1 - idle], [Point(0), Poisson(lambda)])
outputs:
  - summary
  - plot: ppc
questions:
  idle:
    text: What share of the visitors do not fish?
    answer: E(idle)
  unlucky:
    text: What is the probability that a new visitor has no fish?
    answer: P(new(y) == 0)
