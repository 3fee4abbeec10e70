data: {y: [1, 2], w: [3, -4]}
priors:
  S: Wishart(df=1, scale=[[1, 0], [0, 1]])
likelihood:
  y: Weighted(Poisson(S[0, 0]), weights=w)
