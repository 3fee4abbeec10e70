data: {y: [1, 2]}
priors:
  m: Mixture([0.5, 0.5], [Point(0), Normal(0, sd=1)])
likelihood:
  y: Normal(m, sd=1)
outputs:
  - sampler:
      kind: gibbs
