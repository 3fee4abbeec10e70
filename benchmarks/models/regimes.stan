data { int n; row_vector[n] y; }
parameters { row_stochastic_matrix[2, 2] T; ordered[2] mu; }
model {
  mu ~ normal([3, 10], 1);
  target += hmm_marginal(-0.5 * square(append_row(y - mu[1], y - mu[2])), T, [0.5, 0.5]');
}
