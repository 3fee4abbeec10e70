priors:
  t: Beta(2, 2)
decisions:
  d: [wait, wait]
