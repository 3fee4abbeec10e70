data { int n; array[n] real x; array[n] int k; }
parameters { real<lower=0> rho, alpha; vector[n] z; }
transformed parameters {
  vector[n] f = alpha * (cholesky_decompose(add_diag(gp_exp_quad_cov(x, 1, rho), 1e-12)) * z);
}
model {
  rho ~ gamma(25, 4);
  alpha ~ normal(0, 2);
  z ~ std_normal();
  k ~ poisson_log(f);
}
