data: {y: [1, NA, 2]}
priors:
  m: Normal(sum(y) / len(y), sd=5)
likelihood:
  y: Normal(m, sd=1)
