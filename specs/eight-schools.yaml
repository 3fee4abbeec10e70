title: A normal hierarchy
description: |
  Eight schools each estimated the effect of coaching on a test, with a standard error. If the true effects come from
  one population, each estimate borrows strength from the others and shrinks towards their mean.

  Data: the eight schools example of Gelman and others, *Bayesian Data Analysis*.
data:
  school: [A, B, C, D, E, F, G, H]
  y: [28, 8, -3, 7, -1, 1, 18, 12]
  se: [15, 10, 16, 11, 9, 11, 10, 18]
priors:
  mu: Normal(mean=0, sd=20)
  tau: HalfCauchy(scale=5)
  theta[school]: Normal(mean=mu, sd=tau)
likelihood:
  y: Normal(mean=theta[school], sd=se)
outputs:
  - derivation
  - summary
  - plot: {kind: forest, of: theta}
  - plot: {kind: posterior, of: [mu, tau]}
questions:
  spread:
    text: What is the posterior mean of the sd between schools?
    answer: E(tau)
  school_a:
    text: School A measured 28. What is the posterior mean of its effect?
    answer: E(theta["A"])
  a_beats_c:
    text: What is the probability that A's effect is greater than C's?
    answer: P(theta["A"] > theta["C"])
