# check
data: {y: 3}
priors:
  p: Beta(1, 1)
likelihood:
  y: Binomial(10, p)
sweep: {y: [1, 2]}
exercise: {hide: [y]}
