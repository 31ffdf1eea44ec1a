// The predictors are independent and on one scale, so they are used as they are.
data {
  int n, width;
  matrix[n, width] x;
  array[n] int y;
}
parameters {
  real intercept;
  vector[width] slopes;
}
model {
  intercept ~ normal(0, 5);
  slopes ~ normal(0, 2.5);
  y ~ bernoulli_logit_glm(x, intercept, slopes);
}
