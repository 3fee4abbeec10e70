data: {x: [-2, -1, 1, 2], y: [0, 0, 1, 1]}
priors:
  b: Flat()
likelihood:
  y: Bernoulli(logit=b * x)
