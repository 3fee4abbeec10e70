title: A normal mean and precision together
description: |
  Eight bottles from a filling line are measured, in ml. With a normal-gamma prior both unknowns have a closed
  posterior, and the mean's marginal is a Student t. The numbers are invented.
data:
  y: [502, 498, 505, 501, 497, 504, 503, 506]
priors:
  tau: Gamma(shape=2, rate=18)
  mu: Normal(mean=500, precision=tau / 2)
derived:
  sigma: 1 / sqrt(tau)
likelihood:
  y: Normal(mean=mu, precision=tau)
outputs:
  - derivation
  - plot: posterior
  - summary
questions:
  mean:
    text: Give the 95% equal-tailed interval for the mean fill.
    answer: ETI(mu, 0.95)
  spread:
    text: What is the posterior mean of the sd?
    answer: E(sigma)
  underfilled:
    text: What is the probability that the next bottle holds less than 495 ml?
    answer: P(new(y) < 495)
