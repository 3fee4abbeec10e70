title: A normal mean, with the sd known
description: |
  A sample is weighed five times on a balance whose error has an sd of {{ sigma }} g. The posterior mean is an average
  of the prior mean and the data's mean, each weighted by its precision. The numbers are invented.
data:
  y: [10.3, 9.9, 10.4, 10.1, 10.5]
  sigma: 0.2
priors:
  mu: Normal(mean=10, sd=0.5)
likelihood:
  y: Normal(mean=mu, sd=sigma)
outputs:
  - derivation
  - plot: posterior
  - summary
questions:
  mean:
    text: What is the posterior mean of the weight?
    answer: E(mu)
  sd:
    text: What is its posterior standard deviation?
    answer: SD(mu)
  next:
    text: Give a 90% interval for the next reading.
    answer: ETI(new(y), 0.9)
exercise:
  seed: 1
  vary:
    weight: Normal(mean=10, sd=0.5)
    y: {draw: "Normal(mean=weight, sd=sigma)", round: 1}
