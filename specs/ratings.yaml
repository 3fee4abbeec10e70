title: Ordinal regression
description: |
  Customers give one, two or three stars after waiting some minutes. A hidden satisfaction falls with the wait, and two
  increasing cutpoints turn it into stars. The data are simulated, with a slope of −0.12 and cutpoints −2.5 and −0.8.
data: ratings.csv
priors:
  b: Normal(mean=0, sd=0.5)
  c[2]: Ordered(Normal(mean=0, sd=5))
likelihood:
  stars: OrderedLogistic(location=b * wait, cutpoints=c)
outputs:
  - summary
  - plot: fit
questions:
  slope:
    text: What is the posterior mean of the slope?
    answer: E(b)
  three_stars:
    text: What is the probability of three stars after a wait of 5 minutes?
    answer: P(new(stars, wait=5) == 3)
