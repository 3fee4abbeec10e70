title: A rate on the unit interval
description: |
  Waiting times are exponential with a rate $\theta$ that is known to lie between 0 and 1, and is more likely small
  than large. What does one short wait tell us, and what does one long wait?
data:
  x: [3]
priors:
  theta: Density(2 * (1 - theta), lower=0, upper=1)
likelihood:
  x: Exponential(rate=theta)
scenarios:
  x = 1:
    data: {x: [1]}
  x = 3:
    data: {x: [3]}
outputs:
  - derivation: {n: [1, 2, 3, n]}
  - plot: posterior
  - summary
questions:
  mean: E(theta)
  slow: P(theta < 0.25)
