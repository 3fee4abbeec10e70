priors:
  mu: Normal(0, sd=1)
description: {{ n }} rats
