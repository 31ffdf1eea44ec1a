// The predictors are made orthonormal, which removes their correlations and scales.
data {
  int n, width;
  matrix[n, width] x;
  array[n] int y;
}
transformed data {
  matrix[n, width] q = qr_thin_Q(x);
  matrix[width, width] back = inverse(qr_thin_R(x));
}
parameters {
  vector[width] rotated;
}
transformed parameters {
  vector[width] slopes = back * rotated;
}
model {
  slopes ~ normal(0, 5);
  y ~ bernoulli_logit_glm(q, 0, rotated);
}
