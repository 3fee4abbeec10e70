title: A prior with two humps
description: |
  A coin that is spun on its edge tends to favour one side, but we do not know which. The prior is a mixture of two
  betas, and so is the posterior, with new weights. The numbers are invented.
data: {n: 10, heads: 4}
priors:
  theta: Mixture([0.5, 0.5], [Beta(10, 30), Beta(30, 10)])
likelihood:
  heads: Binomial(n, theta)
outputs:
  - derivation
  - plot: posterior
questions:
  favours_tails:
    text: What is the probability that the coin favours tails?
    answer: P(theta < 0.5)
  interval:
    text: Give the 95% highest-density set. Why is it in two pieces?
    answer: HDI(theta, 0.95)
