data:
  M: [[1, 2, 3], [4, 5, 6]]
priors:
  r: Gamma(1, rate=1)
questions:
  a: quantile(r, 0.9)
  b: quantile(Normal(0, sd=1), 95)
  c: cdf(Dirichlet([1, 1]), [0.5, 0.5])
  d: pdf(Flat(), 1)
  e: cdf(Truncated(BetaBinomial(9, 1, 1), lower=1), 3)
  f: quantile(Mixture([0.5, 0.5], [Point(0), Choice([1, 2])]), 0.5)
  g: argmax(M)
  h: pgamma(1, 2)
