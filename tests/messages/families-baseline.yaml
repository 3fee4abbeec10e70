data: {x: [1, 2, 3, 4], y: [a, b, c, a]}
priors:
  b[2]: Normal(0, sd=1)
  c[y]: Normal(0, sd=1)
derived:
  one: softmax(concat(0, b * x))
  two: concat(0, c * x)
  three: concat(c * x, c * x)
likelihood:
  y: Categorical(softmax(c * x))
