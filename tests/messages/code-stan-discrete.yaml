data: {y: 3}
priors:
  n: Poisson(5)
likelihood:
  y: Binomial(n, 0.5)
outputs:
  - code: stan
