data: {y: [1, 4, 2, 8], time: [1, 2, 1, 2]}
derived:
  gain: y[time == 2] - y[time == 1]
priors:
  m: Flat()
