// Two correlated outcomes. If G > 0, the first has an effect for each group.
data {
  int N;
  int G;
  matrix[N, 2] y;
  array[N] int group;
  vector[N] weights;
  int centred;
  real prior_sd;  // of mu[2]
}
parameters {
  vector[2] mu;
  vector<lower=0>[2] sigma;
  corr_matrix[2] Omega;
  vector<lower=0>[G > 0] tau;
  vector[G] z;
}
transformed parameters {
  vector[G] effect;
  vector[N] log_lik;
  {
    vector[N] a = y[ : , 1] - mu[1];
    vector[N] b = (y[ : , 2] - mu[2]) / sigma[2];
    real rest = sigma[1] * sqrt(1 - square(Omega[1, 2]));
    if (G > 0) {
      effect = centred ? z : tau[1] * z;
      a -= effect[group];
    }
    a = (a - sigma[1] * Omega[1, 2] * b) / rest;
    log_lik = -log(rest * sigma[2]) - (square(a) + square(b)) / 2;
  }
}
model {
  target += dot_product(weights, log_lik);
  z ~ normal(0, centred ? tau[1] : 1);
  mu[2] ~ normal(0, prior_sd);
  tau ~ normal(0, 2);
}
