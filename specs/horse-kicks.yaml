title: A rate of counts, with a gamma prior
description: |
  Ten corps of the Prussian army were followed for twenty years each. The table counts the corps-years with 0, 1, 2,
  3 and 4 deaths by horse kick, and `repeat` expands it to one value for each.

  Data: Ladislaus von Bortkiewicz.
data:
  deaths: [0, 1, 2, 3, 4]
  corps_years: [109, 65, 22, 3, 1]
priors:
  lambda: Gamma(shape=1, rate=1)
derived:
  y: repeat(deaths, corps_years)
likelihood:
  y: Poisson(lambda)
outputs:
  - derivation
  - plot: posterior
  - plot: ppc
questions:
  rate:
    text: What is the posterior mean of the deaths per corps and year?
    answer: E(lambda)
  quiet_year:
    text: What is the probability that a corps has no death next year?
    answer: P(new(y) == 0)
