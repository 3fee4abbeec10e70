title: A proportion, with a beta prior
description: |
  Of {{ n }} seeds, {{ y }} germinate. A beta prior and a binomial likelihood give a beta posterior: the successes are
  added to one argument and the failures to the other. The numbers are invented.
data: {n: 20, y: 14}
priors:
  theta: Beta(2, 2)
likelihood:
  y: Binomial(n, theta)
outputs:
  - derivation
  - plot: posterior
  - summary
questions:
  mean:
    text: What is the posterior mean of the germination rate?
    answer: E(theta)
  most:
    text: What is the probability that the rate is above one half?
    answer: P(theta > 0.5)
  interval:
    text: Give the 95% equal-tailed interval for the rate.
    answer: ETI(theta, 0.95)
exercise:
  seed: 1
  vary:
    y: DiscreteUniform(8, 17)
