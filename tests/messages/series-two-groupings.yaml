data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  a: Uniform(0, 1)
derived:
  m: a * lag(m, first=0) + lag(m, first=0, by=g)
likelihood:
  y: Normal(m, sd=1)
