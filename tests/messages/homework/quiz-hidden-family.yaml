# export --to moodle
data: {y: 3}
priors:
  p: Beta(1, 1)
likelihood:
  y: Binomial(10, p)
questions: {law: Posterior(p)}
exercise: {hide: [priors]}
