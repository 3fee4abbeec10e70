data { int n, k; array[n] int group, y; vector[n] x, z; }
transformed data { matrix[n, 2] X = append_col(x, z); }
parameters { real mu, b, c; real<lower=0> tau; vector[k] a; }
model {
  [mu, b, c] ~ normal(0, 2);
  tau ~ normal(0, 1);
  a ~ normal(mu, tau);
  y ~ bernoulli_logit_glm(X, a[group], [b, c]');
}
