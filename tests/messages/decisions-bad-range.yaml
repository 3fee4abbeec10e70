priors:
  t: Beta(2, 2)
decisions:
  d: {between: [1, 0]}
