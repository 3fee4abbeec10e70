priors:
  mu: Normal(0, sd=1)
outputs:
  - sumary
  - trace
  - plot: posteror
  - plot
  - plot: {kind: forest, x: mu}
  - r2: 3
  - plot: posterior
    of: mu
