data:
  n:5
  k: 2
priors:
  mu: Normal(0, sd=1)
