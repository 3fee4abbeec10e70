data: {y: [1, 4, 2, 8], age: [3, 9, 12, 30]}
derived:
  young: y[age < 13]
  youngest: young[age < 5]
priors:
  m: Flat()
