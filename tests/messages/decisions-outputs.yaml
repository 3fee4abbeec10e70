priors:
  t: Beta(2, 2)
decisions:
  d: {between: [0, 1]}
  act: [go, stay]
derived:
  loss: (d - t)^2 + (act == "go")
questions:
  mean: E(t)
outputs:
  - summary: loss
  - plot: answer
  - plot: {kind: answer, of: meen}
  - plot: {kind: answer, of: mean}
