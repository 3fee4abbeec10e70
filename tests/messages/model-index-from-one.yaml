priors:
  beta[2]: Normal(0, sd=1)
questions:
  second: E(beta[2])
