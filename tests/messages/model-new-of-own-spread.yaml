data:
  y: [1.2, 0.8, 2.1]
priors:
  mu: Normal(0, sd=10)
likelihood:
  y: Normal(mu, sd=sqrt(y))
questions:
  q: E(new(y))
