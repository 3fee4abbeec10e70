priors:
  p: 0.5
