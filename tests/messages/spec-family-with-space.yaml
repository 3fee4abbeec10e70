data:
  y: [1.2, 0.8, 2.1]
priors:
  mu: Inverse Gamma(shape=1, scale=1)
likelihood:
  y: Normal(mu, sd=1)
