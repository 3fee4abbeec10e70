data { int n; row_vector[n] u, v; }
transformed data { matrix[3, n] terms = append_row(rep_row_vector(1, n), append_row(-u, -v)); }
parameters { row_stochastic_matrix[2, 2] T; positive_ordered[2] phi, lam; }
model {
  target += 2 * sum(log(T));
  phi ~ exponential(0.5);
  lam ~ exponential(0.5);
  target += hmm_marginal(append_col(log(phi .* lam), append_col(phi, lam)) * terms, T, [0.5, 0.5]');
}
