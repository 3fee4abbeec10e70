title: A Gaussian process
description: |
  A curve of no set form is measured at 14 points, with errors of known size. The prior says only that it is smooth:
  `height` is how far it strays from 0, and `length` how far one must go for it to change. The curve is integrated out,
  which leaves those two. The band widens in the gap between 4 and 7, where there are no data.

  Data: made up.
data:
  x: [0.2, 0.7, 1.1, 1.8, 2.3, 2.9, 3.4, 3.9, 7.1, 7.6, 8.2, 8.7, 9.3, 9.9]
  y: [0.31, 0.52, 1.07, 0.88, 0.95, 0.12, -0.41, -0.58, 0.86, 0.79, 1.12, 0.55, 0.21, -0.62]
priors:
  height: HalfNormal(scale=1)
  length: Gamma(shape=6, rate=4)
  f[row]: GP(mean=0, covariance=height^2 * squared_exponential(x, length=length))
likelihood:
  y: Normal(mean=f, sd=0.2)
outputs:
  - summary: [height, length]
  - plot: fit
  - predict: {x: [2, 5.5, 12]}
questions:
  length:
    text: What is the posterior mean of the length scale?
    answer: E(length)
  gap:
    text: How uncertain is the curve in the middle of the gap?
    answer: SD(new(f, x=5.5))
  rises:
    text: What is the probability that it is higher at 6 than at 5?
    answer: P(new(f, x=6) > new(f, x=5))
