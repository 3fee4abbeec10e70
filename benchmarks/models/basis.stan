functions {
  vector weights(real height, real length, int count) {
    return height * sqrt(sqrt(2 * pi()) * length) * exp(-square(length * pi() / 6) * square(linspaced_vector(count, 1, count)));
  }
}
data { int n; matrix[n, 40] M; matrix[n, 20] S; vector[n] Y; }
parameters { real a, b; real<lower=0> height, sd_height, length, sd_length; vector[40] u; vector[20] v; }
model {
  a ~ student_t(3, -13, 36);
  b ~ student_t(3, 0, 10);
  [height, sd_height] ~ student_t(3, 0, 36);
  [length, sd_length] ~ inv_gamma(1.125, 0.0177);
  u ~ std_normal();
  v ~ std_normal();
  Y ~ normal_id_glm(M, a, weights(height, length, 40) .* u, exp(b + S * (weights(sd_height, sd_length, 20) .* v)));
}
