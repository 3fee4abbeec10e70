data:
  file: {path: data-wrapped-or-table.dat, columns: [y]}
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
