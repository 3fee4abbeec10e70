priors:
  mu:
    distribution: Normal
