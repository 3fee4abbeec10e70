title: Censored lifetimes
description: |
  Eight bulbs are tested for 1,000 hours, and three still burn at the end. Those three add to the time on test but not
  to the count of failures. The numbers are invented.
data:
  hours: [210, 480, 530, 760, 940, 1000, 1000, 1000]
derived:
  burning: hours >= 1000
priors:
  lambda: Gamma(shape=2, rate=2000)
likelihood:
  hours: Censored(Exponential(rate=lambda), right=burning)
outputs:
  - derivation
  - plot: survival
questions:
  life:
    text: What is the posterior mean of the mean lifetime?
    answer: E(1 / lambda)
  survives:
    text: What is the probability that a new bulb lasts more than 1,500 hours?
    answer: P(new(hours) > 1500)
