// An unweighted mixed model with its effects as parameters: the reference for the library's
// integrals. Groups have a correlated intercept and slope, and are crossed with a second grouping.
data {
  int<lower=1> N, G, H;
  int<lower=0, upper=1> binary;
  vector[N] y, x;  // x has mean 0 and variance 1
  array[N] int<lower=1, upper=G> group;
  array[N] int<lower=1, upper=H> other;
  real<lower=0> unit;  // the standard deviation of a continuous outcome; else 1
}
parameters {
  vector[2] beta;
  real<lower=0> sigma;
  vector<lower=0>[2] sd_group;
  cholesky_factor_corr[2] root;
  real<lower=0> sd_other;
  matrix[2, G] z_group;
  vector[H] z_other;
}
transformed parameters {
  matrix[G, 2] u = (diag_pre_multiply(sd_group, root) * z_group)';
  vector[H] v = sd_other * z_other;
}
model {
  vector[N] eta = beta[1] + u[group, 1] + (beta[2] + u[group, 2]) .* x + v[other];
  append_row(sd_group, [sigma, sd_other]') ~ exponential(1 / unit);
  root ~ lkj_corr_cholesky(2);
  to_vector(z_group) ~ std_normal();
  z_other ~ std_normal();
  if (binary) {
    target += dot_product(y, eta) - sum(log1p_exp(eta));
  } else {
    y ~ normal(eta, sigma);
  }
}
