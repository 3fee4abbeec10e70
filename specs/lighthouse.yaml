title: No conjugate prior, and the normal approximation
description: |
  A lighthouse 1 km out at sea flashes in random directions, and detectors along a straight shore record where the
  flashes land. Those positions are Cauchy, which has no conjugate prior, so the posterior is integrated numerically.
  The numbers are invented.
data:
  x: [1.4, -3.8, 2.1, 0.9, 14.2, 2.9]
priors:
  position: Uniform(-10, 10)
likelihood:
  x: Cauchy(location=position, scale=1)
outputs:
  - derivation
  - plot: laplace
  - summary
questions:
  mean:
    text: Where along the shore do you expect the lighthouse to be?
    answer: E(position)
  mode:
    text: Where is the posterior highest?
    answer: Mode(position)
