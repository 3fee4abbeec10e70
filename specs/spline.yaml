title: A spline
description: |
  The yearly flow of the Nile at Aswan, as a smooth curve: a weighted sum of cubic B-splines, with four knots at
  quantiles of the years. It is a linear regression on that basis, so the weights are integrated out.

  Data: in 10⁸ m³, from G. W. Cobb (1978), *Biometrika* 65, as distributed in `statsmodels`.
data: nile.csv
derived:
  B: bspline(year, knots=4)
  trend: B @ w
priors:
  w[B]: Normal(mean=1000, sd=300)
  sigma: HalfNormal(scale=300)
likelihood:
  volume: Normal(mean=trend, sd=sigma)
outputs:
  - summary
  - plot: fit
questions:
  fall:
    text: By how much did the trend fall between 1880 and 1920?
    answer: E(new(trend, year=1880) - new(trend, year=1920))
  scatter:
    text: How far do single years stray from it?
    answer: E(sigma)
