data: {y: [1, 2]}
priors:
  m: DiscreteUniform(0, 3)
likelihood:
  y: Normal(m, sd=1)
outputs:
  - sampler:
      kind: gibbs
      start: {m: 0.5}
