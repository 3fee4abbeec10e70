data: data-r-call.dat
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
