priors:
  a: Normal(b, sd=1)
derived:
  b: 2 * a
