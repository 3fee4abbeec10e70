title: Which predictors matter?
description: |
  Air flow, water temperature and acid concentration may each affect how much ammonia a plant loses. A switch for each
  coefficient gives eight models, and the answers average over them.

  Data: K. A. Brownlee (1965), *Statistical Theory and Methodology in Science and Engineering*, as distributed in
  `statsmodels`.
data: stackloss.csv
priors:
  alpha: Normal(mean=15, sd=10)
  included[X]: Bernoulli(0.5)
  beta[X]: Normal(mean=0, sd=5)
  sigma: HalfNormal(scale=5)
derived:
  X: standardize(columns(air, water, acid))
  effect: included * beta
likelihood:
  loss: Normal(mean=alpha + X @ effect, sd=sigma)
outputs:
  - summary: [included, effect, sigma]
questions:
  inclusion:
    text: What is the probability that each predictor is in the model?
    answer: E(included)
  acid:
    text: What is the Bayes factor for including the acid concentration?
    answer: BF(included["acid"] == 1)
