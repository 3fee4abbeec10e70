data: {y: [1, 2]}
priors:
  m: Normal(0, sd=3)
  s: HalfCauchy(scale=1)
likelihood:
  y: Normal(m, sd=s)
outputs:
  - sampler:
      kind: importance
      start: {m: 0}
