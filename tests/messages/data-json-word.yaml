data: data-json-word.json
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
