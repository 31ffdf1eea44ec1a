// The walk is centred, as the counts fix the sums of its steps too well for a non-centred one.
data {
  int n, lags;
  array[n] int cases;
  vector[lags] w;
}
transformed data {
  vector[lags] oldest_first = reverse(w);
}
parameters {
  real<lower=0> sd, phi, seed;
  vector[n + 1] log_r;
}
model {
  vector[n] growth = exp(log_r[2:]);
  vector[lags + n] infections;
  infections[:lags] = rep_vector(seed, lags);
  for (t in 1:n) {
    infections[lags + t] = growth[t] * dot_product(oldest_first, infections[t:t + lags - 1]);
  }
  sd ~ normal(0, 0.1);
  phi ~ lognormal(log(20), 1);
  seed ~ lognormal(log(20), 1);
  log_r[1] ~ normal(0, 0.5);
  log_r[2:] ~ normal(log_r[:n], sd);
  cases ~ neg_binomial_2(infections[lags + 1:], phi);
}
generated quantities {
  real r0 = exp(log_r[1]);
  vector[n] r = exp(log_r[2:]);
}
