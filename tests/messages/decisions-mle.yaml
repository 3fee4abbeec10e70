data: {y: [1, 3]}
priors:
  m: Normal(0, sd=1)
  s: Exponential(rate=1)
  u[row]: Normal(m, sd=1)
likelihood:
  y: Normal(u, sd=s)
questions:
  hyper: MLE(m)
  latent: MLE(s)
  given: MLE(u | s > 1)
  shape: NormalApprox(LogEvidence())
outputs:
  - plot: {kind: ppc, of: [y - u, exp(s)]}
