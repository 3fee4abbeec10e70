derived:
  y: summarised(n=5, mean=2, sd=1)
  z: summarised(n=5, mean=2)
  top: max(y)
priors:
  m: Flat()
likelihood:
  y: Cauchy(location=m, scale=1)
