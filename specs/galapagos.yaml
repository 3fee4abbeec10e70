title: A missing predictor
description: |
  Do higher islands have more species of plant? Six of the 30 elevations are missing. A likelihood line for the
  predictor, here from the island's area, keeps those rows in the regression and imputes them.

  Data: M. P. Johnson and P. H. Raven (1973), *Science* 179, as distributed in Julian Faraway's `faraway` package.
data: galapagos.csv
priors:
  a, b, c, d: Normal(mean=0, sd=5)
  sigma, tau: HalfNormal(scale=2)
derived:
  richness: log(species)
  height: log(elevation / 200)
likelihood:
  height: Normal(mean=c + d * log(area), sd=tau)
  richness: Normal(mean=a + b * height, sd=sigma)
outputs:
  - summary
questions:
  slope:
    text: What is the posterior mean of the slope of log species on log elevation?
    answer: E(b)
  first_island:
    text: What is the posterior mean of log(elevation / 200) for the first island?
    answer: E(height[0])
