title: Autoregression and a forecast
description: |
  Sunspots come and go in a cycle of about eleven years. A regression on the last two years can make such a cycle, and
  `ahead` runs it forward. The square root evens out the spread.

  Data: yearly numbers for 1909 to 2008 from the US National Geophysical Data Center, as distributed in `statsmodels`.
data: sunspots.csv
priors:
  c, phi1, phi2: Flat()
  sigma: Density(1 / sigma, lower=0)
derived:
  y: sqrt(spots)
likelihood:
  y: Normal(mean=c + phi1 * lag(y, 1) + phi2 * lag(y, 2), sd=sigma)
outputs:
  - summary
  - plot: {kind: fit, x: year}
questions:
  next_year:
    text: Give a 90% interval for the square root of the number in 2009.
    answer: ETI(new(y, ahead=1), 0.9)
  in_three_years:
    text: What square root do you expect in 2011?
    answer: E(new(y, ahead=3))
