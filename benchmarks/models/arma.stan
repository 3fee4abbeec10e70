data { int n; vector[n] y; }
parameters { real mu, phi, theta; real<lower=0> sigma; }
model {
  vector[n] e = y - mu - phi * append_row(mu, y[: n - 1]);
  for (t in 2:n) e[t] -= theta * e[t - 1];
  mu ~ normal(0, 10);
  [phi, theta] ~ normal(0, 2);
  sigma ~ cauchy(0, 2.5);
  e ~ normal(0, sigma);
}
