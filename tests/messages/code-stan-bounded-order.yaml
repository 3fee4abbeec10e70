data: {y: 3}
priors:
  m[3]: Ordered(Uniform(0, 5))
likelihood:
  y: Normal(sum(m), sd=1)
outputs:
  - code: stan
