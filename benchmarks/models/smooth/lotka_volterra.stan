// The same Runge-Kutta steps as in CorePPL, on scalars so that no step allocates a vector.
// They are faster here than ode_rk45, even with loose tolerances.
data {
  int n;
  vector[2] y0;
  matrix[n, 2] y;
}
transformed data {
  real h = 0.1;
  matrix[n + 1, 2] seen = log(append_row(y0', y));
}
parameters {
  vector<lower=0>[4] theta;
  vector<lower=0>[2] z_init, sigma;
}
model {
  real a = theta[1], b = theta[2], c = theta[3], d = theta[4];
  real u = z_init[1], v = z_init[2];
  vector[n + 1] prey, predators;
  prey[1] = u;
  predators[1] = v;
  for (year in 1:n) {
    for (i in 1:10) {
      real du1 = (a - b * v) * u, dv1 = (d * u - c) * v;
      real u2 = u + h / 2 * du1, v2 = v + h / 2 * dv1;
      real du2 = (a - b * v2) * u2, dv2 = (d * u2 - c) * v2;
      real u3 = u + h / 2 * du2, v3 = v + h / 2 * dv2;
      real du3 = (a - b * v3) * u3, dv3 = (d * u3 - c) * v3;
      real u4 = u + h * du3, v4 = v + h * dv3;
      u += h / 6 * (du1 + 2 * (du2 + du3) + (a - b * v4) * u4);
      v += h / 6 * (dv1 + 2 * (dv2 + dv3) + (d * u4 - c) * v4);
    }
    prey[year + 1] = u;
    predators[year + 1] = v;
  }
  theta ~ normal([1, 0.05, 1, 0.05], [0.5, 0.05, 0.5, 0.05]);
  sigma ~ lognormal(-1, 1);
  z_init ~ lognormal(log(10), 1);
  seen[:, 1] ~ normal(log(prey), sigma[1]);
  seen[:, 2] ~ normal(log(predators), sigma[2]);
}
