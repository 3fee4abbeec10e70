data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  a: Uniform(0, 1)
derived:
  m: a * lag(y, first=[[1, 2], [3, 4], [5, 6]])
likelihood:
  y: Normal(m, sd=1)
