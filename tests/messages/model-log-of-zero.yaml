data:
  dose: [0, 10, 100]
  y: [2.1, 3.9, 6.2]
priors:
  b: Normal(0, sd=10)
likelihood:
  y: Normal(b * log(dose), sd=1)
