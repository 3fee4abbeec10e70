data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  a: Uniform(0, 1)
derived:
  m: a + mean(lag(m, first=0))
likelihood:
  y: Normal(m, sd=1)
