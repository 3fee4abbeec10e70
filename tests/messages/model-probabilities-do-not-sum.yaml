priors:
  urn: Categorical(red=0.5, blue=0.3)
