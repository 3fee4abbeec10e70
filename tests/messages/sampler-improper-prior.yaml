data: {y: [1, 2]}
priors:
  m: Flat()
likelihood:
  y: Normal(m, sd=1)
outputs:
  - sampler:
      kind: importance
