title: A Bayes factor depends on the prior
description: |
  An estimate lies 2.5 standard errors from zero. The wider the prior under the alternative, the more the same data
  favour "no effect", while the estimate of the effect hardly moves. This is Lindley's paradox. The numbers are invented.
data: {estimate: 2.5, width: 1}
priors:
  effect: Mixture([0.5, 0.5], [Point(0), Normal(mean=0, sd=width)])
likelihood:
  estimate: Normal(mean=effect, sd=1)
sweep:
  width: [3, 30, 300]
outputs:
  - summary
questions:
  bayes_factor:
    text: What is the Bayes factor in favour of no effect?
    answer: BF(effect == 0)
  size:
    text: If there is an effect, how large do you expect it to be?
    answer: E(effect | effect != 0)
