priors:
  theta: Beta(between=[20, 60], mass=0.9)
