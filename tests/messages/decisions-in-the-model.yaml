decisions:
  d: [1, 2]
priors:
  t: Beta(d, 2)
