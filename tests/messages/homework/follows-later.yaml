# check
data: {y: 3}
priors:
  p: Beta(1, 1)
likelihood:
  y: Binomial(10, p)
questions:
  mean: {answer: E(p), follows: law}
  law: Posterior(p)
