title: Priors from beliefs
description: |
  Two doctors say where they think a treatment's success rate lies, and each interval is turned into a beta prior.
  Then {{ y }} of {{ n }} patients recover, and the two move closer. The numbers are invented.
data: {n: 40, y: 22}
priors:
  theta: Beta(1, 1)
likelihood:
  y: Binomial(n, theta)
scenarios:
  sceptic:
    priors:
      theta: Beta(between=[0.1, 0.4], mass=0.9)
  optimist:
    priors:
      theta: Beta(between=[0.5, 0.9], mass=0.9)
outputs:
  - plot: posterior
  - summary
  - sensitivity
questions:
  before:
    text: What rate did each expect before the trial?
    answer: Prior(E(theta))
  after:
    text: And after it?
    answer: E(theta)
