data: {y: [1]}
priors:
  mu: Flat()
likelihood:
  y: Normal(mu, sd=1)
inference: {method: exact, warmup: 100}
exercise: {seed: 3}
outputs: [{summary: []}]
questions:
  m: {answer: E(mu), tolerance: {}}
