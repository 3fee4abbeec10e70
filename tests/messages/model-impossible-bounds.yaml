priors:
  (x, y): Density(1, lower=0, upper=[y, 1])
  p: Beta(mode=1, mean=0.7)
