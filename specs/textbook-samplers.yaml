title: Four samplers for one posterior
description: |
  Five waiting times are exponential, with a gamma prior on their rate, so the posterior is known exactly.
  That makes it a place to watch the textbook samplers work, and to see one fail: the second random walk takes steps
  that are far too short. The data are made up.
data:
  t: [0.8, 2.1, 0.3, 1.6, 0.7]
priors:
  rate: Gamma(shape=2, rate=1)
likelihood:
  t: Exponential(rate=rate)
outputs:
  - sampler:
      kind: metropolis
      proposal:
        rate: LogNormal(meanlog=log(rate), sdlog=0.9)
      start: {rate: 3}
  - sampler:
      kind: metropolis
      proposal:
        rate: Normal(rate, sd=0.02)
      start: {rate: 3}
      draws: 2000
  - sampler:
      kind: importance
      proposal:
        rate: Exponential(rate=1)
  - sampler: rejection
questions:
  mean: E(rate)
