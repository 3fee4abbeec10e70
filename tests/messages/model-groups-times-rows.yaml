data: {n: [1, 4, 2], county: [A, A, B]}
priors:
  rate[county]: Gamma(1, rate=1)
derived:
  cases: sum(rate * n)
