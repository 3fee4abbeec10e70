title: !!python/name:os.system
priors:
  mu: Normal(0, sd=1)
