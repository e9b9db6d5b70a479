// The second talk's model: a survey-weighted quantile curve, as a penalised
// spline. Nothing is standardised, so the priors are in the outcome's units.
data {
  int<lower=1> N;                      // rows
  int<lower=1> K;                      // B-splines: knots + degree
  matrix[N, K] B;
  vector[N] y;
  vector<lower=0>[N] weights;          // they sum to the sample size
  real<lower=0, upper=1> p;            // the quantile

  int<lower=1> R;                      // differences: K - degree
  matrix[R, K] D;                      // the penalty's matrix is D'D
  real<lower=0> shape;                 // of both Gamma priors;
  real<lower=0> rate;                  // the talk's are 1 and 1
}
transformed data {
  real n = sum(weights);
}
parameters {
  vector[K] theta;
  real<lower=0> tau;                   // the errors' precision
  real<lower=0> tau_theta;             // the differences' precision
}
model {
  vector[N] u = y - B * theta;
  real check_loss = (dot_product(weights, abs(u))
                     + (2 * p - 1) * dot_product(weights, u)) / 2;
  target += n * log(tau * p * (1 - p)) - tau * check_loss;

  target += (R * log(tau_theta) - tau_theta * dot_self(D * theta)) / 2;
  tau ~ gamma(shape, rate);
  tau_theta ~ gamma(shape, rate);
}
