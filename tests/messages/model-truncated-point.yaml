priors:
  a: Normal(0, sd=1)
  m: Truncated(Point(a), lower=0)
