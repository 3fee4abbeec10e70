data: data-array-order.dat
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
