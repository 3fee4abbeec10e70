data: {y: 1, w: [1, 2, 3, 4]}
priors:
  k: Uniform(2.999, 3.001)
likelihood:
  y: Normal(w[k], sd=1)
