# A homework exercise. Each student gets their own tosses:
#   specrunner handout exercise-coin.yaml --roster roster.csv
title: A bent coin
description: |
  A bent coin was tossed {{ n }} times and showed heads {{ heads }} times.
  Its chance of heads is $\theta$.
data:
  n: 30
  heads: 9
priors:
  theta: Beta(2, 3)
likelihood:
  heads: Binomial(n, theta)
questions:
  posterior:
    text: What is the posterior distribution of $\theta$?
    answer: Posterior(theta)
    points: 2
  mean:
    text: What is the posterior mean of $\theta$?
    answer: E(theta)
  tail:
    text: How probable is it that the coin favours heads?
    answer: P(theta > 0.5)
  interval:
    text: Give the 90% highest-density interval for $\theta$.
    answer: HDI(theta, 0.9)
    points: 2
exercise:
  seed: 48151623              # change it each term, and keep it from the students
  vary:
    bias: Uniform(0.15, 0.4)  # not under data, so it stays hidden
    n: DiscreteUniform(15, 45)
    heads: Binomial(n, bias)
