title: Homework #3
priors:
  mu: Flat()
