data: {y: [1, NA, 2, 5]}
derived:
  step: diff(y)
priors:
  m: Flat()
likelihood:
  step: Normal(m, sd=1)
