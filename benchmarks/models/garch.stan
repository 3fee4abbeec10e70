data { int n; vector[n] y; }
parameters { real mu; real<lower=0> omega; real<lower=0, upper=1> alpha; real<lower=0, upper=1 - alpha> beta; }
model {
  vector[n] v = omega + append_row(0.25 * beta, alpha * square(y[: n - 1] - mu));
  for (t in 2:n) v[t] += beta * v[t - 1];
  mu ~ normal(0, 10);
  omega ~ normal(0, 5);
  target += -log1m(alpha);
  y ~ normal(mu, sqrt(v));
}
