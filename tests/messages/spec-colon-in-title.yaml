title: Homework 3: rates
priors:
  mu: Normal(0, sd=1)
