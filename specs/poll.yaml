title: Several proportions, with a Dirichlet prior
description: |
  A poll asks 200 voters to choose among three parties. The Dirichlet is to the multinomial what the beta is to the
  binomial. The numbers are invented.
data:
  votes: {Blue: 88, Green: 38, Red: 74}
priors:
  share[votes]: Dirichlet([1, 1, 1])
likelihood:
  votes: Multinomial(200, share)
outputs:
  - derivation
  - plot: posterior
  - summary
questions:
  shares:
    text: What share can each party expect?
    answer: E(share)
  lead:
    text: What is the probability that Blue is ahead of Red?
    answer: P(share["Blue"] > share["Red"])
