priors:
  t: Beta(2, 2)
decisions:
  d[3]: [0, 1]
