priors:
  s: HalfNormal(scale=1)
  f: Density(f^(-s), lower=0)
