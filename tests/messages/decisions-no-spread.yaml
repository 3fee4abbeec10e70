data: {y: [1, 1.1]}
priors:
  s: EmpiricalBayes(lower=0)
  u[row]: Normal(1, sd=s)
likelihood:
  y: Normal(u, sd=1)
