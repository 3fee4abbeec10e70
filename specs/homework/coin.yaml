title: A bent coin
description: |
  A bent coin was tossed {{ n }} times and showed heads {{ heads }} times.
  Its chance of heads is $\theta$.
data: {n: 30, heads: 9}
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
    follows: posterior        # a slip above is not punished twice
  interval:
    text: Give the 90% equal-tailed interval for $\theta$.
    answer: ETI(theta, 0.9)
    follows: posterior
    partial: true             # a point for each end
    points: 2
exercise:
  seed: 16180339              # change it each term, and keep it from the students
  vary:
    bias: Uniform(0.15, 0.4)  # not under data, so it stays hidden
    n: DiscreteUniform(20, 80)
    heads: Binomial(n, bias)
