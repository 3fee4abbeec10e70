data:
  y: [1.2, 0.8, 2.1]
priors:
  mu: Inv-Gamma(1, 1)
likelihood:
  y: Normal(mu, sd=1)
