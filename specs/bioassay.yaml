title: Logistic regression
description: |
  Four groups of five animals were given different doses of a compound. The dose that kills half, the LD50, is a
  function of both coefficients, and makes sense only if the compound does harm.

  Data: the bioassay example of Gelman and others, *Bayesian Data Analysis*.
data:
  log_dose: [-0.86, -0.30, -0.05, 0.73]
  animals: [5, 5, 5, 5]
  deaths: [0, 1, 3, 5]
priors:
  alpha: Normal(mean=0, sd=2)
  beta: Normal(mean=0, sd=10)
likelihood:
  deaths: Binomial(animals, logit=alpha + beta * log_dose)
outputs:
  - summary
  - plot: {kind: fit, x: log_dose}
  - plot: pairs
questions:
  slope:
    text: What is the posterior mean of the slope?
    answer: E(beta)
  ld50:
    text: What is the median of the LD50, on the log scale, given that the slope is positive?
    answer: Median(-alpha / beta | beta > 0)
  risk:
    text: What is the probability that one more animal dies at a log dose of 0?
    answer: P(new(deaths, log_dose=0, animals=1) == 1)
