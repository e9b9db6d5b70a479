# Override any of this with --config or --configfile. Unknown keys are refused.

scale: full  # tiny, quick or full: chooses the number of replications
seed: 20180309  # every random number derives from it, except in the tutorials
repository: ""  # its address, for the install commands; if empty, they are for a clone

simulations:
  three_stage:
    scenarios: [pps]
    sizes: [50, 100, 200, 400, 800]  # persons sampled, five from each PSU
    replications: {tiny: 2, quick: 50, full: 200}
    with_stan: {tiny: 1, quick: 2, full: 10}  # the first replications, which Stan fits
    batch_size: 50  # replications per job; results do not depend on it
    prior: default  # or flat
  partitions:
    scenarios: [sorted]
    sizes: [100, 200, 400, 800, 1600]  # of the population; half is sampled
    replications: {tiny: 2, quick: 50, full: 200}
    with_stan: {tiny: 1, quick: 2, full: 10}
    batch_size: 50
    prior: default
    stratum_size: 50
  bands:
    scenarios: [median, lower_quartile]
    sizes: [500]  # persons sampled, ten from each PSU
    replications: {tiny: 2, quick: 40, full: 200}
    with_stan: {tiny: 1, quick: 2, full: 10}
    batch_size: 40
  pairs:
    scenarios: [all, high, low]
    sizes: [300, 600, 1200]  # households sampled, five from each PSU
    replications: {tiny: 2, quick: 20, full: 200}
    with_stan: {tiny: 0, quick: 1, full: 2}
    batch_size: 20
  coverage:
    scenarios: [DE1, DE5, PPS1, SPPS1, PPS3, SPPS3]
    sizes: [200]  # persons sampled
    replications: {tiny: 2, quick: 100, full: 1000}
    with_stan: {tiny: 1, quick: 5, full: 50}
    batch_size: 100
  one_stage:
    scenarios: [pps]
    sizes: [500, 1000, 1500, 2500]  # establishments sampled, of 8,595
    replications: {tiny: 2, quick: 20, full: 100}
    with_stan: {tiny: 0, quick: 1, full: 5}
    batch_size: 20
  multilevel:
    scenarios: [groups, units, both, binary]
    sizes: [120]  # groups sampled, six units from each
    replications: {tiny: 2, quick: 50, full: 500}
    batch_size: 50
  joint:
    scenarios: [lognormal, gamma, interaction, spline]
    sizes: [500]  # units sampled, of 20,000
    replications: {tiny: 2, quick: 50, full: 500}
    batch_size: 50
  divide_conquer:
    scenarios: [pps]
    sizes: [4000]  # persons sampled
    replications: {tiny: 2, quick: 2, full: 12}
    batch_size: 12
    subsets: [2, 5, 10, 40]  # each number divides the same samples
    jobs: 4  # job j fits subsets j, j + jobs, ...; with 40, every subset has its own
    draws: 1000  # per chain
  comparison:
    scenarios: [noise, signal]
    sizes: [600]  # persons sampled, in clusters of 20
    replications: {tiny: 2, quick: 50, full: 400}
    batch_size: 100
  skew:
    scenarios: [mild, strong]
    sizes: [400]  # persons sampled, in clusters of ten
    replications: {tiny: 2, quick: 250, full: 1000}
    batch_size: 250
  atlas:
    scenarios:  # the models
      - gaussian
      - bernoulli
      - probit
      - rare
      - poisson
      - negative_binomial
      - gamma
      - ordinal
      - categorical
      - quantile
      - log_binomial
      - risk_difference
      - cloglog
      - hurdle_gamma
      - hurdle_count
      - cox
      - weibull
      - spline
      - logistic_spline
      - mixed
      - prior
      - logistic_prior
      - means
      - proportions
      - medians
      - replicated_medians
      - statistic
      - deviations
      - correlations
      - gini
      - quintile_share
      - theil
      - poverty
      - nonresponse
      - propensity
      - second_phase
    designs: [df15, df7, weights, oversampled, replicates]  # each model is fitted under each
    sizes: [900]  # persons sampled
    replications: {tiny: 2, quick: 20, full: 500}
    batch_size: 20
  priors:
    scenarios: [oversampled, simple, clustered]
    sizes: [3000]  # persons sampled
    replications: {tiny: 2, quick: 50, full: 500}
    batch_size: 50

analyses:
  informative:
    population_size: 6000
    sample_size: 800
  conditions:
    sizes: [600, 1200, 2400, 4800]
    stratum_size: 50
    threshold: 400  # a pair is dependent if N |deviation| exceeds this
  deviations:
    psus_sampled: 40  # for the three-stage matrix
    units: 128  # for the partitions' matrices
    strata: [1, 2, 4, 8, 16, 32]
  band_example:
    size: 500
  pair_weights:
    sizes: [300, 600, 1200]
    samples: 10  # pooled in each violin
  pair_conditions:
    psus: 500  # of 10 households, all sampled
    replications: 40
  couples:
    draws: 1000  # per chain
    selections: 300  # of a pair from each household
  coverage_draws:
    size: 200
  nsduh:
    draws: 1000  # per chain

# Values that replace those in a notebook's parameters cell, for example
#   notebooks: {three_stage: {show_spread: false}}
notebooks: {}
