data: {x: [1, 2], y: [2, 3]}
priors:
  b: Normal(0, sd=1)
likelihood:
  y: Normal(b * x, sd=1)
questions:
  q: Prior(LogEvidence())
