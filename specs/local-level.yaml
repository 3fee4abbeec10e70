title: A level that wanders
description: |
  The Nile's yearly flow is a level that takes a random step each year, plus noise. The hundred levels are integrated
  out by a Kalman filter, which leaves the two standard deviations to quadrature.

  Data: in 10⁸ m³, from G. W. Cobb (1978), *Biometrika* 65, as distributed in `statsmodels`.
data: nile.csv
priors:
  step: Gamma(shape=4, rate=0.08)
  noise: Gamma(shape=10, rate=0.08)
  level[year]: Chain(Normal(1000, sd=500), Normal(lag(level), sd=step))
likelihood:
  volume: Normal(level[year], sd=noise)
outputs:
  - summary: [step, noise]
  - predict: {ahead: [1, 10, 20]}
  - plot: forecast
questions:
  step:
    text: How far does the level move in a typical year?
    answer: E(step)
  smoothed:
    text: What was the level in 1900, given all the years?
    answer: E(level[1900])
  spread:
    text: What is the sd of the forecast for 1980?
    answer: SD(new(volume, ahead=10))
