data: "C:\Users\me\d.csv"
priors:
  mu: Normal(0, sd=1)
