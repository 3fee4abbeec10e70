title: An answer over a sweep
description: |
  A treatment is tried on 20 patients. How many successes does it take for a sceptic to believe that it works for
  most? The numbers are invented.
data: {n: 20}
priors:
  theta: Beta(4, 8)
likelihood:
  k: Binomial(n, theta)
sweep:
  k: range(8, 20)
outputs:
  - plot: {kind: answer, of: works}
questions:
  works: P(theta > 0.5)
