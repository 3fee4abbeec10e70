data: data-other-format.sav
priors:
  a: Flat()
likelihood:
  y: Normal(a, sd=1)
