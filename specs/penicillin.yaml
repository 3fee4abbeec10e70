title: Two-way analysis of variance
description: |
  Four processes for making penicillin were each tried on five blends of raw material. Effects that sum to zero keep
  the overall mean apart from both factors.

  Data: G. Box, W. Hunter and J. Hunter (1978), as distributed in Julian Faraway's `faraway` package.
data: penicillin.csv
priors:
  mu: Normal(mean=80, sd=20)
  a[process]: ZeroSumNormal(sd=5)
  b[blend]: ZeroSumNormal(sd=5)
  sigma: HalfNormal(scale=10)
likelihood:
  yield: Normal(mean=mu + a[process] + b[blend], sd=sigma)
outputs:
  - summary
  - plot: {kind: forest, of: [a, b]}
questions:
  c_beats_a:
    text: What is the probability that process C yields more than A?
    answer: P(a["C"] > a["A"])
  noise:
    text: What is the posterior mean of the residual sd?
    answer: E(sigma)
