data:
  y: [1.2, 0.8, 2.1]
priors:
  mu: Normal("mu", 0, sd=1)
likelihood:
  y: Normal(mu, sd=1)
