# A homework exercise with simulated data, after the eight schools of Rubin (1981):
#   specrunner handout exercise-schools.yaml --roster roster.csv
title: Coaching in six schools
description: |
  Six schools each tried a coaching programme. Each reports its estimated `effect` on a test score, with a standard
  error `se`. The true effects $\theta$ come from a common distribution.
data:
  school: [A, B, C, D, E, F]
  effect: [24, 6, -2, 11, 1, 17]
  se: [7, 5, 8, 6, 4, 5]
priors:
  mu: Normal(mean=0, sd=10)
  tau: Gamma(shape=2, rate=0.25)
  theta[school]: Normal(mean=mu, sd=tau)
likelihood:
  effect: Normal(mean=theta[school], sd=se)
outputs:
  - derivation
  - conditionals
  - summary
  - plot: {kind: forest, of: theta}
questions:
  overall:
    text: What is the posterior mean of $\mu$?
    answer: E(mu)
    tolerance: {absolute: 0.2}      # wide enough for a student's own MCMC
  spread:
    text: What is the posterior median of $\tau$?
    answer: Median(tau)
    tolerance: {relative: 0.03}
  best:
    text: How probable is it that the true effect in school A is above 10?
    answer: P(theta["A"] > 10)
    tolerance: {absolute: 0.02}
exercise:
  seed: 16180339
  vary:
    theta[school]: Normal(mean=9, sd=7)   # hidden
    effect:
      draw: Normal(mean=theta[school], sd=se)
      round: 0
