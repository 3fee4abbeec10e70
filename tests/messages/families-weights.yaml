data: {y: [1, 2], z: [1, 2], Y: [[1, NA, 1], [2, 3, 4]]}
priors:
  r: Gamma(1, rate=1)
likelihood:
  y: Weighted(Poisson(r), weights=r)
  z: Censored(Weighted(Poisson(r), weights=2), right=z > 1)
  Y: Weighted(MvNormal(r, covariance=diag([1, 1, 1])), weights=2)
