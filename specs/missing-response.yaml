title: A missing response
description: |
  Two readings of a calibration were lost. A missing response drops out of the likelihood and becomes an unknown, whose
  posterior is the prediction for its row. Rows count from 0. The numbers are invented.
data:
  x: [1, 2, 3, 4, 5, 6, 7, 8]
  y: [2.3, 4.1, NA, 8.4, 9.7, 12.2, 14.1, NA]
priors:
  a, b: Normal(mean=0, sd=10)
likelihood:
  y: Normal(mean=a + b * x, sd=0.3)
outputs:
  - summary
  - plot: fit
questions:
  lost:
    text: What do you expect that the reading at x = 3 was?
    answer: E(y[2])
  doubt:
    text: What is the sd of the reading at x = 8? Why is it greater than 0.3?
    answer: SD(y[7])
