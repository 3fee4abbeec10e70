data:
  file: {path: data-json-separator.json, separator: tab}
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
