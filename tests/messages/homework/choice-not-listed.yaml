# check
data: {y: 3}
priors:
  p: Beta(1, 1)
likelihood:
  y: Binomial(10, p)
questions:
  q: {choices: [smaller, larger], answer: largre}
