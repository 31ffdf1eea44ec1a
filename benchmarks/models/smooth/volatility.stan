// Non-centred, as one return says little about its variance.
functions {
  // `shock * z` as a whole vector is many times slower here.
  vector deviations(real first, real memory, real shock, vector z) {
    vector[rows(z)] path;
    real last = first;
    for (t in 1:rows(z)) {
      last = fma(memory, last, shock * z[t]);
      path[t] = last;
    }
    return path;
  }
}
data {
  int n;
  vector[n] changes;
}
transformed data {
  vector[n] squares = square(changes);
}
parameters {
  real mean, first;
  real<lower=0, upper=1> memory;
  real<lower=0> shock;
  vector[n] z;
}
transformed parameters {
  vector[n] levels = mean + deviations(first, memory, shock, z);
}
model {
  mean ~ normal(0, 5);
  shock ~ exponential(1);
  first ~ std_normal();
  z ~ std_normal();
  target += -0.5 * (sum(levels) + dot_product(squares, exp(-levels)));
}
generated quantities {
  real start = mean + first;
}
