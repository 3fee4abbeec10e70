data: {y: [1, 0, 1]}
priors:
  theta: Beta(1, 1)
likelihood:
  y: Bernoulli(thetta)
