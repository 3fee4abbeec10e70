priors:
  x: LogNormal(mean=1, quantiles=0.95, at=2)
