data:
  y: [1.2, 0.8, 2.1]
priors:
  mu: Normal(0, sd=10)
  sigma^2: InverseGamma(shape=1, scale=1)
likelihood:
  y: Normal(mu, sd=1)
