# A homework exercise with simulated data. Each student gets their own spring:
#   specrunner handout exercise-regression.yaml --roster roster.csv
title: Stretching a spring
description: |
  A spring was loaded with eight weights (`load`, in newtons), and its length was measured in centimetres.
  The errors of measurement have an unknown precision $\tau$.
data:
  load: [1, 2, 3, 4, 5, 6, 7, 8]
  length: [11.9, 12.4, 14.8, 15.1, 17.9, 18.2, 20.6, 21.3]
priors:
  a: Normal(mean=10, variance=4)
  b: Normal(mean=1, variance=0.09)
  tau: Gamma(shape=3, rate=4)
derived:
  mu: a + b * load
likelihood:
  length: Normal(mean=mu, precision=tau)
outputs:
  - derivation
  - summary
  - plot: fit
questions:
  slope:
    text: What is the posterior mean of the slope $b$?
    answer: E(b)
  precision:
    text: What is the posterior mean of $\tau$?
    answer: E(tau)
  longer:
    text: Give the 95% equal-tailed interval for a new measurement at a load of 10 newtons.
    answer: ETI(new(length, load=10), 0.95)
    points: 2
exercise:
  seed: 27182818
  vary:
    a: Uniform(8, 12)         # the true values, which stay hidden
    b: Uniform(1.3, 1.8)
    length:
      draw: Normal(mean=mu, sd=0.8)
      round: 1
