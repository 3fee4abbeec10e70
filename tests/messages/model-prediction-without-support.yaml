data: {y: 6}
priors:
  N: DiscreteUniform(10, 200)
likelihood:
  y: Hypergeometric(population=N, successes=30, draws=25)
questions:
  after: P(new(y) <= 30)
  before: Prior(P(new(y) <= 30))
