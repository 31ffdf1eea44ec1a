// Centred, as each region has much data. Its line is set at the middle day, where level and growth
// are nearly independent.
data {
  int n, days;
  array[n, days] int cases;
}
transformed data {
  real middle = (days - 1) / 2.0;
  row_vector[days] time = linspaced_row_vector(days, -middle, middle);
  array[n * days] int by_day;
  for (t in 1:days) by_day[(t - 1) * n + 1:t * n] = cases[:, t];
}
parameters {
  real mu_a, mu_r;
  real<lower=0> sd_a, sd_r, phi;
  vector[n] level, r;
}
transformed parameters {
  vector[n] a = level - middle * r;
}
model {
  mu_a ~ normal(2, 2);
  sd_a ~ std_normal();
  mu_r ~ normal(0, 0.2);
  sd_r ~ normal(0, 0.1);
  phi ~ lognormal(log(10), 1);
  a ~ normal(mu_a, sd_a);
  r ~ normal(mu_r, sd_r);
  by_day ~ neg_binomial_2_log(to_vector(rep_matrix(level, days) + r * time), phi);
}
