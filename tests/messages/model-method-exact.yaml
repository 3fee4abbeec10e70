data: {x: [-2, -1, 1, 2], y: [0, 1, 0, 1]}
priors:
  a, b: Normal(0, sd=2)
likelihood:
  y: Bernoulli(logit=a + b * x)
inference: {method: exact}
