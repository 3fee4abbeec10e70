title: A positive test for a rare disease
description: |
  One person in 100 has a disease. A test finds 95% of those who have it, and raises a false alarm for 5% of those who
  do not. Bayes' rule turns these rates round: most people who test positive are well. The numbers are invented.
data:
  positive: 1
  prevalence: 0.01
priors:
  ill: Bernoulli(prevalence)
likelihood:
  positive: Bernoulli(where(ill, 0.95, 0.05))
outputs:
  - derivation
  - plot: posterior
questions:
  ill:
    text: What is the probability that someone who tests positive is ill?
    answer: P(ill == 1)
  evidence:
    text: By what factor does the test multiply the odds of illness?
    answer: BF(ill == 1)
  second_test:
    text: What is the probability that a second, independent test is positive too?
    answer: P(new(positive) == 1)
