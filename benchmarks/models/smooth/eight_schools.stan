// Non-centred, as eight noisy estimates say little about each effect.
data {
  int n;
  vector[n] estimate, se;
}
parameters {
  real mean;
  real<lower=0> spread;
  vector[n] z;
}
transformed parameters {
  vector[n] effects = mean + spread * z;
}
model {
  mean ~ normal(0, 5);
  spread ~ cauchy(0, 5);
  z ~ std_normal();
  estimate ~ normal(effects, se);
}
