priors:
  t: Beta(2, 2)
sweep:
  k: range(5, 1)
