priors:
  p: Beta(2, 2)
questions:
  twice: 2 * Formula(E(p))
