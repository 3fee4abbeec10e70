data: {y: [1, 4, 2]}
priors:
  m: Normal(0, sd=1)
derived:
  above: sum(y[y > m])
