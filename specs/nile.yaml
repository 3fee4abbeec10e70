title: A change point
description: |
  The yearly flow of the Nile at Aswan fell at some time between 1871 and 1970. The last year of the old level is a
  discrete unknown, which is summed over and needs no special treatment.

  Data: in 10⁸ m³, from G. W. Cobb (1978), *Biometrika* 65, as distributed in `statsmodels`.
data: nile.csv
priors:
  last: DiscreteUniform(1871, 1969)
  before, after: Normal(mean=1000, sd=300)
  sigma: HalfNormal(scale=300)
likelihood:
  volume: Normal(mean=where(year <= last, before, after), sd=sigma)
outputs:
  - summary
  - plot: posterior
  - plot: fit
questions:
  year:
    text: What is the probability that 1898 was the last year of the old level?
    answer: P(last == 1898)
  drop:
    text: By how much did the flow fall?
    answer: E(before - after)
