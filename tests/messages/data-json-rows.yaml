data:
  file: {path: data-json-rows.json, drop_missing: [x, y]}
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
