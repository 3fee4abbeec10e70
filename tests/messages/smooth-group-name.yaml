data:
  x: [1, 2, 4, 7]
  y: [0.5, 1.1, 0.2, 0.9]
  g: [a, a, b, b]
priors:
  a[g]: Normal(0, sd=1)
likelihood:
  y: Normal(a[g], sd=1)
questions:
  a: E(new(y, g=unseen(C)))
