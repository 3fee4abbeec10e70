priors:
  a: Normal(0, sd=1)
outputs:
  - plot: {kind: graph, observed: true}
