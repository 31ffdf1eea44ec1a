// Non-centred, as a group has few trials.
data {
  int n, groups;
  array[n] int group, cured;
  vector[n] dose;
}
transformed data {
  matrix[n, 1] x = to_matrix(dose);
  array[n] int from_one;
  for (i in 1:n) from_one[i] = group[i] + 1;
}
parameters {
  real mean, slope;
  real<lower=0> spread;
  vector[groups] z;
}
transformed parameters {
  vector[groups] intercepts = mean + spread * z;
}
model {
  mean ~ normal(0, 2);
  spread ~ std_normal();
  slope ~ normal(0, 2);
  z ~ std_normal();
  cured ~ bernoulli_logit_glm(x, intercepts[from_one], [slope]');
}
