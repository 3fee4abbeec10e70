data: {x: [1, 2], y: [2, 3]}
priors:
  b: Normal(0, sd=1)
  side: Categorical(left=0.5, right=0.5)
likelihood:
  y: Normal(b * x, sd=1)
outputs:
  - plot: {kind: forest, of: [b, side]}
