data: {y: [1, 2, 4]}
priors:
  b: Normal(0, sd=1)
derived:
  z: log(y)
likelihood:
  z: Normal(b * log(lag(y)), sd=1)
questions:
  q: E(rep(z))
