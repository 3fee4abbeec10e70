data: {y: [1, 3, 0]}
derived:
  s: sum(y * lag(y))
priors:
  p: Beta(1, 1)
