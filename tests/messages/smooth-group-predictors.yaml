data:
  x: [1, 2, 4, 7]
  y: [0.5, 1.1, 0.2, 0.9]
  g: [a, a, b, b]
  u: [1, 1, 2, 2]
priors:
  a[g]: Normal(u, sd=1)
likelihood:
  y: Normal(a[g], sd=1)
questions:
  a: E(new(y, g=unseen("C"), u=1) - new(y, g=unseen("C"), u=2))
