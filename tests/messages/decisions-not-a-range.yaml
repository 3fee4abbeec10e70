priors:
  t: Beta(2, 2)
decisions:
  d: {from: 0, to: 1}
