data: {y: [1, 2]}
priors:
  m[30]: Normal(0, sd=1)
likelihood:
  y: Normal(sum(m), sd=1)
outputs:
  - sampler:
      kind: gibbs
      draws: 1000000
