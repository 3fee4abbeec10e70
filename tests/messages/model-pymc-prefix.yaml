priors:
  mu: pm.Normal("mu", mu=0, sigma=10)
