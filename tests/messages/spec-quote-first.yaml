priors:
  mu: Normal(0, sd=1)
derived:
  z: "a" == group
