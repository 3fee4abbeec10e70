data: data-json-comma.json
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
