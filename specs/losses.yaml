title: Bayes estimates under four losses
description: |
  Three days bring 2, 0 and 1 complaints. The best estimate of the daily rate depends on what an error costs: it is
  the posterior's mean, its median or another quantile. The numbers are invented.
data:
  complaints: [2, 0, 1]
priors:
  lambda: Gamma(shape=4, rate=1)
likelihood:
  complaints: Poisson(lambda)
decisions:
  d: {between: [0, inf]}
derived:
  lopsided: where(d < lambda, 3 * (lambda - d), d - lambda)
outputs:
  - plot: {kind: posterior, likelihood: true}
  - plot: {kind: answer, of: cautious}
questions:
  squared: ArgMin(E((d - lambda)^2))
  weighted: ArgMin(E((d - lambda)^2 / lambda))
  absolute: ArgMin(E(abs(d - lambda)))
  cautious: ArgMin(E(lopsided))
  mle: MLE(lambda)
