data: data.csv
priors:
  a: StudentT(df=3, location=-13, scale=36)
  b: StudentT(df=3, location=0, scale=10)
  height, sd_height: Truncated(StudentT(df=3, location=0, scale=36), lower=0)
  length, sd_length: InverseGamma(shape=1.125, scale=0.0177)
  u[M]: Normal(0, sd=1)
  v[S]: Normal(0, sd=1)
derived:
  log_length: log(length)  # the lengths themselves have no sd
  log_sd_length: log(sd_length)
  M: columns(m1:m40)
  S: columns(s1:s20)
  mean_weights: height * sqrt(sqrt(2 * pi) * length) * exp(-(length * range(1, 40) * pi / 3)^2 / 4)
  sd_weights: sd_height * sqrt(sqrt(2 * pi) * sd_length) * exp(-(sd_length * range(1, 20) * pi / 3)^2 / 4)
likelihood:
  Y: Normal(a + M @ (mean_weights * u), sd=exp(b + S @ (sd_weights * v)))
inference: {chains: 4, draws: 1000, target_accept: 0.98}
outputs:
  - summary: [a, b, height, sd_height, log_length, log_sd_length, u, v]
  - plot: posterior
