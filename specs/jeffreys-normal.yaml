title: Jeffreys' prior for a mean and a variance
description: |
  Jeffreys' rule for several unknowns takes the root of the determinant of the information matrix. For a normal sample
  it is not the product of the two separate priors.
data:
  y: [9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.9]
priors:
  (mu, sigma2): Jeffreys()
likelihood:
  y: Normal(mu, variance=sigma2)
outputs:
  - derivation
  - summary
questions:
  variance: Formula(E(sigma2))
  information: Fisher(mu, 10 | sigma2 == 0.25)
