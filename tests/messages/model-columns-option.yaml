data: {z: [a, b, c]}
derived:
  X: columns(1, z, reference="c")
priors:
  b[X]: Flat()
