# export --to canvas
data: {y: 3}
priors:
  p: Beta(1, 1)
likelihood:
  y: Binomial(10, p)
questions: {mean: Formula(E(p))}
