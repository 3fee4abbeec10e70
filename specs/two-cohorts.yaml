title: A mixture of two normals
description: |
  A net holds fish of two ages, and only their lengths are known. Ordering the means says which component is which.
  The data are simulated: 35% are young, the means are 12 and 19 cm, and the sd is 1.5 cm.
data: fish-lengths.csv
priors:
  young: Beta(2, 2)
  mu[2]: Ordered(Normal(mean=15, sd=10))
  sigma: HalfNormal(scale=3)
likelihood:
  length: Mixture([young, 1 - young], [Normal(mean=mu[0], sd=sigma), Normal(mean=mu[1], sd=sigma)])
outputs:
  - summary
  - plot: ppc
  - plot: trace
questions:
  young:
    text: What share of the fish are young?
    answer: E(young)
  growth:
    text: How much longer are the older fish?
    answer: E(mu[1] - mu[0])
