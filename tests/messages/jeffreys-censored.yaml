data: {t: [1, 2], c: [0, 1]}
priors:
  r: Jeffreys()
likelihood:
  t: Censored(Exponential(rate=r), right=c)
