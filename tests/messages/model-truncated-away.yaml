priors:
  x: Truncated(Density(x, lower=0, upper=1), lower=2)
