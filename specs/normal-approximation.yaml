title: The normal approximation
description: |
  Four of 30 parts are faulty. A normal distribution with the posterior's mode and curvature gives a quick interval,
  which misses the posterior's skew. The numbers are invented.
data: {n: 30, faulty: 4}
priors:
  theta: Beta(2, 2)
likelihood:
  faulty: Binomial(n, theta)
outputs:
  - plot: laplace
questions:
  approximate: NormalApprox(ETI(theta))
  exact: ETI(theta)
  below_zero: NormalApprox(P(theta < 0))
