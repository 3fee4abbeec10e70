data { int n; matrix[n, 4] X; vector[n] taste; }
parameters { vector[4] beta; real<lower=0> tau; }
model {
  beta ~ normal(0, 1000);
  tau ~ gamma(0.001, 0.001);
  taste ~ normal_id_glm(X, 0, beta, inv_sqrt(tau));
}
