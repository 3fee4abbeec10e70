data:
  file: {path: data-wide-first-column.csv, matrix: y, axes: [rat, age]}
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
