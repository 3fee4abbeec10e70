data: {z: [clay, loam, sand]}
derived:
  X: columns(1, levels(z, base="snad"))
priors:
  b[X]: Flat()
