data { int n; vector[n] log_dose; array[n] int animals, deaths; }
parameters { real alpha, beta; }
model {
  alpha ~ normal(0, 2);
  beta ~ normal(0, 10);
  deaths ~ binomial_logit(animals, alpha + beta * log_dose);
}
