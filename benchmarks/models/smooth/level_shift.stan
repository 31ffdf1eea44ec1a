// Non-centred steps about the path's mean, which the data fix almost independently of them.
data {
  int n;
  array[n] int counts;
}
parameters {
  real level;
  vector[n] z;
}
transformed parameters {
  real start;
  vector[n] log_rates;
  {
    vector[n] walk = 0.02 * cumulative_sum(z);
    start = level - mean(walk);
    log_rates = start + walk;
  }
}
model {
  start ~ normal(2, 1);
  z ~ std_normal();
  counts ~ poisson_log(log_rates);
}
