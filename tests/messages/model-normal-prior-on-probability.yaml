data: {y: [1, 0, 1]}
priors:
  p: Normal(0.5, sd=0.2)
likelihood:
  y: Bernoulli(p)
