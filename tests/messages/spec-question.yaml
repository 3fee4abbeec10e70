priors:
  mu: Normal(0, sd=1)
questions:
  a: {text: Why}
  b: {answer: E(mu), tolerance: 0.1}
  c: P(mu + 1 = 2)
  d:
