data: {y: [1, 2]}
priors:
  m: Normal(0, sd=1)
likelihood:
  y: Mixture([0.5, 0.5], [Point(m), Normal(0, sd=1)])
