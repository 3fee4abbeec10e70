data: {y: [5, 5, 6]}
priors:
  a, b: EmpiricalBayes(lower=0)
  p[row]: Beta(a, b)
likelihood:
  y: Binomial(20, p)
