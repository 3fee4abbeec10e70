data:
  n: 10
  y: 7
priors:
  p(theta): Beta(1, 1)
likelihood:
  y: Binomial(n, theta)
