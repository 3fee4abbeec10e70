data: {t: [3, 10], z: [1, 2]}
priors:
  r: Gamma(2, rate=1)
likelihood:
  t: Censored(Exponential(rate=r), right=t >= 10)
  z: Normal(r * t, sd=1)
