data: {y: [3, 12]}
priors:
  theta: Uniform(0, 10)
likelihood:
  y: Uniform(0, theta)
