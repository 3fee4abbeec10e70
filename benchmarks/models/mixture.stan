data { int n; vector[n] y; }
parameters { ordered[2] mu; vector<lower=0>[2] sigma; real<lower=0, upper=1> w; }
model {
  mu ~ normal(0, 2);
  sigma ~ normal(0, 2);
  w ~ beta(5, 5);
  vector[n] first = log(w / sigma[1]) - square((y - mu[1]) / (sqrt2() * sigma[1]));
  vector[n] second = log((1 - w) / sigma[2]) - square((y - mu[2]) / (sqrt2() * sigma[2]));
  target += sum(first) + sum(log1p_exp(second - first));
}
