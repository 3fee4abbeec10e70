data: {y: [1, 2, 3], g: [a, b, a]}
priors:
  a: Uniform(0, 1)
derived:
  m: a * 2
likelihood:
  y: Normal(m, sd=1)
outputs:
  - plot: forecast
