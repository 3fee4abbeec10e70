data: {y: [1, 4, 2, 8], g: [0, 0, 1, 2]}
priors:
  a[g]: Normal(0, sd=1)
derived:
  mu: a[g] + 1
likelihood:
  y: Normal(mu[g], sd=1)
