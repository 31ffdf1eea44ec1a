// Non-centred, and each group's counts enter only through their total.
data {
  int n, width;
  array[n, width] int groups;
}
transformed data {
  array[n] int totals;
  for (i in 1:n) totals[i] = sum(groups[i]);
}
parameters {
  real mean;
  real<lower=0> spread;
  vector[n] z;
}
model {
  mean ~ normal(0, 5);
  spread ~ cauchy(0, 1);
  z ~ std_normal();
  totals ~ poisson_log(mean + log(width) + spread * z);
}
generated quantities {
  vector[n] log_rates = mean + spread * z;
}
