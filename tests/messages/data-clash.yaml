data:
  file: data-stray-word.csv
  dose: 2
priors:
  mu: Normal(0, sd=1)
