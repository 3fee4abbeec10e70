data: {y: [1, 2]}
priors:
  m[3]: ZeroSumNormal(sd=1)
likelihood:
  y: Normal(m[0], sd=1)
outputs:
  - sampler:
      kind: metropolis
      proposal:
        m: Normal(m, sd=0.1)
