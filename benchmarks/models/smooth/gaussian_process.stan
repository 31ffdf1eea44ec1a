// Non-centred through the Cholesky factor, as the covariance is nearly singular.
data {
  int n;
  array[n] real x;
  array[n] int k;
}
parameters {
  real<lower=0> rho, alpha;
  vector[n] z;
}
transformed parameters {
  vector[n] f = cholesky_decompose(add_diag(gp_exp_quad_cov(x, alpha, rho), 1e-10)) * z;
}
model {
  rho ~ gamma(25, 4);
  alpha ~ normal(0, 2);
  z ~ std_normal();
  k ~ poisson_log(f);
}
