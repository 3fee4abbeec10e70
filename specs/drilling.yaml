title: Actions, and the value of information
description: |
  A field can be drilled, which earns 700 if it holds oil and loses 100 if not, or sold for 90. A survey came back
  discouraging, as it does for 40% of fields with oil and 80% of dry ones. The numbers are invented.
data:
  discouraging: 1
priors:
  oil: Bernoulli(0.25)
likelihood:
  discouraging: Bernoulli(where(oil, 0.4, 0.8))
decisions:
  action: [drill, sell]
derived:
  payoff: where(action == "sell", 90, where(oil, 700, -100))
questions:
  before: Prior(ArgMax(E(payoff)))
  after: ArgMax(E(payoff))
  expected: Max(E(payoff))
  information: EVPI(payoff)
