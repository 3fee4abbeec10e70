priors:
  z: Mixture([0.5, 0.5], [Categorical(A=0.5, B=0.5), Categorical(B=0.9, C=0.1)])
