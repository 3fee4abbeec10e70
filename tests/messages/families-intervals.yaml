data: {low: [1, 2], high: [2, 1], gap: [2, NA], m: [1, 2], n: [1, 2], o: [1, 2], p: [-2, 1], q: [1, 2]}
priors:
  r: Gamma(1, rate=1)
likelihood:
  low: Censored(Exponential(rate=r), upper=high)
  m: Censored(Exponential(rate=r), until=high)
  n: Censored(Exponential(rate=r), until=gap)
  o: Censored(Poisson(r), until=o + 0.5)
  p: Censored(Exponential(rate=r), until=p + 1)
  q: Censored(Poisson(r), until=q, right=q > 1)
