data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int y;
  vector[N] weights;
  int mistake;  // the tests of the contract choose one, to save compiling a program for each
}
parameters {
  vector[K] beta;
}
transformed parameters {
  vector[N] eta = X * beta;
}
model {
  vector[N] w = weights;
  if (mistake == 1) w = rep_vector(1, N);
  if (mistake == 2) w = weights / mean(weights);
  if (mistake == 6) reject("no such luck");
  target += dot_product(w, log_inv_logit((2 * to_vector(y) - 1) .* eta));
  beta ~ normal(0, 10);
}
generated quantities {
  vector[mistake == 3 ? N - 1 : N] log_lik;
  for (i in 1 : rows(log_lik)) {
    log_lik[i] = bernoulli_logit_lpmf(y[i] | eta[i]);
    if (mistake == 4) log_lik[i] *= weights[i];
    if (mistake == 5) log_lik[i] = bernoulli_lpmf(y[i] | Phi(eta[i] / 10));
  }
  real odds_ratio = exp(beta[K]);
  int y_new = bernoulli_logit_rng(beta[1]);
}
