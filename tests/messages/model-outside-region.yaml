data: {y: [0.2, 0.3, 0.1], R: [[0.5, 0], [0, 1]]}
priors:
  a: Gamma(2, rate=1)
likelihood:
  y: Dirichlet(a * [1, 1, 1])
  R: LKJ(a)
