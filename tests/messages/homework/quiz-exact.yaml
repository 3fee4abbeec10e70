# export --to moodle
data: {y: 3}
priors:
  p: Beta(1, 1)
likelihood:
  y: Binomial(10, p)
questions:
  third: {answer: 1/3, tolerance: {relative: 0}}
