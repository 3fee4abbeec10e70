priors:
  mu: Normal(0, sd=1)
---
priors:
  mu: Normal(0, sd=1)
