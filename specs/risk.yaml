title: The risk of two estimators
description: |
  From 20 tosses, is the plain proportion or the posterior mean under a uniform prior closer to the truth? The risk is
  the mean squared error given $p$, and the Bayes risk is its average over the prior.
data: {n: 20}
priors:
  p: Beta(1, 1)
  y: Binomial(n, p)
derived:
  plain: (y / n - p)^2
  shrunk: ((y + 1) / (n + 2) - p)^2
outputs:
  - derivation
questions:
  plain: E(plain | p == 0.4)
  shrunk: E(shrunk | p == 0.4)
  risk: Formula(E(plain | p))
  bayes: Formula(E(shrunk))
