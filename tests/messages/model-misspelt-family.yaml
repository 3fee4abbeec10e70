priors:
  rate: Exponental(rate=1)
