title: One-way analysis of variance
description: |
  Animals were given one of four diets at random, and the time that their blood took to clot was measured.
  `mu[diet]` declares one mean for each diet, and gives each row its own.

  Data: `coagulation` in Julian Faraway's `faraway` package.
data: coagulation.csv
priors:
  mu[diet]: Flat()
  sigma: Density(1 / sigma, lower=0)
likelihood:
  seconds: Normal(mean=mu[diet], sd=sigma)
outputs:
  - summary
  - plot: {kind: forest, of: mu}
questions:
  contrast:
    text: Give the 95% interval for the difference between diets B and A.
    answer: ETI(mu["B"] - mu["A"], 0.95)
  slower:
    text: What is the probability that blood clots more slowly on diet C than on B?
    answer: P(mu["C"] > mu["B"])
