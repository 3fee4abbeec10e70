priors:
  mu: Normal(0, sd=1)
questions:
  q: P(lot == "lot #2")
