title: Calls to a help desk
description: |
  Calls reach a help desk independently, at a steady rate of $\lambda$ an hour.
  They were counted in each of six hours.
data:
  calls: [4, 7, 3, 5, 6, 2]
priors:
  lambda: Gamma(shape=4, rate=1)
likelihood:
  calls: Poisson(lambda)
questions:
  why:
    text: Which distribution suits the counts? Say what it assumes.
    answer: The Poisson, since calls arrive independently and at a steady rate.
    manual: true
    points: 2
  mean:
    text: What is the posterior mean of $\lambda$?
    answer: E(lambda)
  shift:
    text: Compared with the prior mean, the posterior mean is
    choices: [smaller, the same, larger]
    answer: where(mean(calls) > 4, "larger", where(mean(calls) < 4, "smaller", "the same"))
exercise:
  seed: 14142135
  hide: [likelihood]          # choosing it is the task
  vary:
    rate: Uniform(2, 8)
    calls: Poisson(rate)
