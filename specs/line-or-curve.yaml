title: Comparing two models
description: |
  Physics says that braking distance grows with the square of the speed. Do the data? Leave-one-out asks which model
  predicts better, and the Bayes factor asks which made these data more probable.

  Data: speeds in mph and distances in feet from the 1920s, from M. Ezekiel (1930), *Methods of Correlation Analysis*,
  as distributed in Julian Faraway's `faraway` package.
data: cars.csv
priors:
  a: Normal(mean=0, sd=20)
  b: Normal(mean=0, sd=5)
  sigma: HalfNormal(scale=30)
derived:
  mu: a + b * speed
likelihood:
  dist: Normal(mean=mu, sd=sigma)
scenarios:
  line: {}
  curve:
    priors:
      c: Normal(mean=0, sd=0.2)
    derived:
      mu: a + b * speed + c * speed^2
outputs:
  - plot: fit
  - loo
  - compare
questions:
  evidence:
    text: What is the log marginal density of the data under each model?
    answer: LogEvidence()
  fast:
    text: What distance does each expect at 30 mph, beyond the data?
    answer: E(new(mu, speed=30))
