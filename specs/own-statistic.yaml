title: A predictive check on your own statistic
description: |
  A player makes 9 of 20 shots, but in streaks. If shots were independent, would hits and misses alternate as seldom
  as this? The numbers are invented.
data:
  hit: [1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0]
priors:
  theta: Beta(1, 1)
likelihood:
  hit: Bernoulli(theta)
derived:
  switches: sum(diff(hit) != 0)
outputs:
  - plot: {kind: ppc, of: switches}
questions:
  rate: E(theta)
