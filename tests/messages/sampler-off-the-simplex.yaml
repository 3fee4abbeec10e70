data: {y: [0, 1, 2]}
priors:
  m: Dirichlet([1, 1, 1])
likelihood:
  y: Categorical(m)
outputs:
  - sampler:
      kind: metropolis
      proposal:
        m: Normal(m, sd=0.1)
