data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  a: Uniform(0, 1)
derived:
  m: a * lag(m) + 1
likelihood:
  y: Normal(m, sd=1)
