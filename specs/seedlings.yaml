title: Growth curves from a wide table
description: |
  Ten seedlings were measured weekly, in cm: a row for each plant and a column for each day. The table is one name with
  two named axes, and each plant has its own line. The data are simulated: heights on day 21 are Normal(20, sd 3),
  growth rates are Normal(0.8, sd 0.15), and errors have an sd of 1.
data:
  file: {path: seedlings.csv, matrix: height, axes: [plant, day]}
priors:
  mu_a: Normal(mean=20, sd=10)
  mu_b: Normal(mean=0, sd=2)
  tau_a: HalfNormal(scale=5)
  tau_b: HalfNormal(scale=0.5)
  a[plant]: Normal(mean=mu_a, sd=tau_a)
  b[plant]: Normal(mean=mu_b, sd=tau_b)
likelihood:
  height: Normal(mean=a[plant] + b[plant] * (day - 21), sd=1)
outputs:
  - summary: [mu_a, mu_b, tau_a, tau_b]
  - plot: {kind: forest, of: b}
questions:
  growth:
    text: By how much does the average plant grow in a day?
    answer: E(mu_b)
  variation:
    text: What is the posterior mean of the sd of growth rates?
    answer: E(tau_b)
  plant_a:
    text: How tall do you expect plant A to be on day 42?
    answer: E(new(height, plant="A", day=42))
