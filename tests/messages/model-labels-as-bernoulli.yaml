data:
  y: [yes, no, yes]
priors:
  p: Beta(1, 1)
likelihood:
  y: Bernoulli(p)
