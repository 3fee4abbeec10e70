data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  a: Uniform(0, 1)
derived:
  m: a * y + (1 - a) * lag(m, first=0)
likelihood:
  y: Normal(m, sd=1)
