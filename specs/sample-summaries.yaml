title: A sample known only by its summaries
description: |
  A report gives only the size, mean and sd of a sample of exam marks. For a normal model they are all that the
  likelihood needs. The numbers are invented.
derived:
  marks: summarised(n=25, mean=61.4, sd=9.5)
priors:
  mu: Flat()
  sigma: Density(1 / sigma, lower=0)
likelihood:
  marks: Normal(mu, sd=sigma)
questions:
  mean: ETI(mu)
  next_passes: P(new(marks) > 50)
  mle: MLE(sigma)
