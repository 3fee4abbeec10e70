data: data-range-or-interaction.csv
derived:
  X: columns(1, u:v)
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
