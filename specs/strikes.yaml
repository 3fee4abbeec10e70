title: Predicting the next observation
description: |
  How long will the next strike last? A prediction carries the spread of the durations and also our doubt about their
  rate. Replicates of the whole data set then show whether an exponential model suits them.

  Data: {{ duration | length }} strikes in US manufacturing, in days, from J. Kennan (1985), *Journal of Econometrics*
  28, as distributed in `statsmodels`.
data: strikes.csv
priors:
  lambda: Gamma(shape=1, rate=30)
likelihood:
  duration: Exponential(rate=lambda)
outputs:
  - derivation
  - plot: prior_predictive
  - plot: ppc
questions:
  median:
    text: What is the median of the next strike's length?
    answer: Median(new(duration))
  long:
    text: What is the probability that it lasts more than 100 days?
    answer: P(new(duration) > 100)
  check:
    text: How often would a replicate of the data have a longest strike as long as ours?
    answer: P(max(rep(duration)) >= max(duration))
