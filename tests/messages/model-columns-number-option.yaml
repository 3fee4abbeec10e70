data: {dose: [0, 50, 100]}
derived:
  X: columns(1, dose, base=50)
priors:
  b[X]: Flat()
