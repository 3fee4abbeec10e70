title: A rate on the unit interval, as the data grow
description: |
  Every waiting time is 3, so the data point to a rate of 1/3. The posterior closes in on it as their number $n$ grows.
data:
  n: 1
priors:
  theta: Density(2 * (1 - theta), lower=0, upper=1)
derived:
  x: repeat(3, n)
likelihood:
  x: Exponential(rate=theta)
sweep:
  n: [1, 2, 3, 5, 10]
outputs:
  - derivation
  - plot: posterior
  - summary
questions:
  slow: P(theta < 0.25)
