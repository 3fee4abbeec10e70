title: A straight line
description: |
  How far does a car travel before it stops? With flat priors on the line and on the logarithm of the sd, the
  posterior intervals equal those of least squares.

  Data: speeds in mph and distances in feet from the 1920s, from M. Ezekiel (1930), *Methods of Correlation Analysis*,
  as distributed in Julian Faraway's `faraway` package.
data: cars.csv
priors:
  a, b: Flat()
  sigma: Density(1 / sigma, lower=0)
likelihood:
  dist: Normal(mean=a + b * speed, sd=sigma)
outputs:
  - summary
  - plot: fit
  - predict: {speed: [10, 21]}
  - r2
questions:
  slope:
    text: Give the 95% interval for the extra feet per mph.
    answer: ETI(b, 0.95)
  too_far:
    text: What is the probability that a car at 21 mph needs more than 80 feet?
    answer: P(new(dist, speed=21) > 80)
