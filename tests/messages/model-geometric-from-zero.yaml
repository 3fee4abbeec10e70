data:
  y: [0, 1, 2]
priors:
  p: Beta(1, 1)
likelihood:
  y: Geometric(p, counts="trials")
