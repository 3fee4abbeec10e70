data:
  a: [1, 2, 3x]
  b: 1,000
  c: 1 2 3
  d: [[1, 2], [3]]
  e: 50%
  f: 2*3
  g:
priors:
  mu: Normal(0, sd=1)
