title: An unknown upper limit
description: |
  A bus comes every $\theta$ minutes, so the wait of someone who arrives at random is uniform between 0 and $\theta$.
  Only the longest wait matters, and it rules out every smaller $\theta$. The numbers are invented.
data:
  wait: [3.2, 8.5, 1.1, 6.4, 7.3]
priors:
  theta: Pareto(shape=1, minimum=5)
likelihood:
  wait: Uniform(0, theta)
outputs:
  - derivation
  - plot: posterior
questions:
  mean:
    text: What is the posterior mean of the time between buses?
    answer: E(theta)
  interval:
    text: Give the 95% highest-density interval. Why does it start at the longest wait?
    answer: HDI(theta, 0.95)
  record:
    text: What is the probability that tomorrow's wait is the longest yet?
    answer: P(new(wait) > max(wait))
