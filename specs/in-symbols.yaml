title: Answers in symbols
description: |
  A coin with a Beta(a, b) prior falls heads $k$ times in $n$ tosses. Find the posterior mean and variance, the
  probability that the next $n$ tosses are all tails, and the Fisher information, for any $a$, $b$, $n$ and $k$.
data: {a: 2, b: 3, n: 10, k: 4}
priors:
  theta: Beta(a, b)
likelihood:
  k: Binomial(n, theta)
outputs:
  - derivation: {numbers: false}
questions:
  mean: Formula(E(theta))
  variance: Formula(Var(theta))
  tails: Formula(P(new(k) == 0))
  information: Formula(Fisher(theta, 0.3))
