title: Priors from two facts
description: |
  An expert expects 4 faults a week and thinks 3 the likeliest rate. She is 90% sure that a repair takes under 6 hours
  on average, and even odds on 4. Which priors say that?
priors:
  rate: Gamma(mean=4, mode=3)
  hours: Normal(median=4, quantiles=0.9, at=6)
outputs:
  - derivation
  - plot: posterior
questions:
  faults: Posterior(rate)
  spread: SD(hours)
