title: Empirical Bayes
description: |
  Eight pupils take a test whose error has a variance of 25. The prior of their true scores is estimated from the
  scores themselves, and then pulls each towards the middle. The numbers are invented.
data:
  score: [52, 61, 47, 70, 58, 66, 43, 75]
priors:
  mu: EmpiricalBayes()
  tau: EmpiricalBayes(lower=0)
  theta[row]: Normal(mu, sd=tau)
likelihood:
  score: Normal(theta, variance=25)
outputs:
  - plot: {kind: forest, of: theta}
questions:
  spread: E(tau)
  best_pupil: E(theta[7])
  unpooled: MLE(theta[7])
