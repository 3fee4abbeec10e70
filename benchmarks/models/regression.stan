data { int n, k; matrix[n, k] X; vector[n] y; }
transformed data {
  matrix[n, k] Q = qr_thin_Q(X) * sqrt(n - 1);
  matrix[k, k] back = inverse(qr_thin_R(X) / sqrt(n - 1));
}
parameters { vector[k] theta; real<lower=0> sigma; }
transformed parameters { vector[k] beta = back * theta; }
model {
  target += normal_lupdf(beta | 0, 10);
  sigma ~ student_t(3, 0, 10);
  y ~ normal_id_glm(Q, 0, theta, sigma);
}
