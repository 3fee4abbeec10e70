priors:
  a: Normal(0, sd=1)
derived:
  p: inv_logit(a)
  s: sqr(a^2)
