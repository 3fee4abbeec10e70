title: Stretching a spring
description: |
  A spring was loaded with five weights (`load`, in newtons), and its `stretch` was measured in centimetres.
  It stretches by $b$ centimetres for each newton.
data:
  load: [1, 2, 3, 4, 5]
  stretch: [1.9, 2.4, 4.8, 6.1, 7.9]
priors:
  b: Normal(mean=1, variance=0.25)
likelihood:
  stretch: Normal(mean=b * load, sd=0.5)
questions:
  slope:
    text: What is the posterior mean of $b$?
    answer: E(b)
  steep:
    text: How probable is it that $b > 1.5$?
    answer: P(b > 1.5)
exercise:
  seed: 17320508
  vary:
    b: Uniform(1.45, 1.6)
    stretch: {draw: "Normal(mean=b * load, sd=0.5)", round: 1}
