// Abilities and discriminations are non-centred. Difficulties, being well measured, are centred.
data {
  int items, people;
  array[items, people] int y;
}
transformed data {
  array[items * people] int answers = to_array_1d(y);
}
parameters {
  real<lower=0> sigma_theta, sigma_a, sigma_b;
  real mu_b;
  vector[people] z_theta;
  vector[items] z_a, b;
}
transformed parameters {
  vector[people] theta = sigma_theta * z_theta;
  vector[items] a = exp(sigma_a * z_a);
}
model {
  // One matrix product gives every a * (theta - b).
  matrix[people, items] logits = append_col(theta, ones_vector(people)) * append_col(a, -a .* b)';
  [sigma_theta, sigma_a, sigma_b] ~ cauchy(0, 2);
  mu_b ~ normal(0, 5);
  z_theta ~ std_normal();
  z_a ~ std_normal();
  b ~ normal(mu_b, sigma_b);
  answers ~ bernoulli_logit(to_vector(logits));
}
