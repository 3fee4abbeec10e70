title: The calculus of a joint density
description: |
  Two proportions have a density proportional to $x (1 - y)$ where $y \le x$. Find its constant, the distribution
  function of $x$, the law of $y$ given $x$, and the density of $x^2$.
priors:
  (x, y): Density(x * (1 - y) * (y <= x), lower=0, upper=1)
outputs:
  - derivation
questions:
  constant: Constant(x)
  half: CDF(x, 0.5)
  given: E(y | x == 0.5)
  cdf: Formula(CDF(x))
  conditional: Formula(PDF(y | x))
  square: Formula(PDF(x^2))
