# Override any of this with --config or --configfile. Unknown keys are refused.

scale: full  # tiny, quick or full: chooses the number of replications
seed: 20180309  # every random number derives from it, except in the tutorials
repository: ""  # its address, for the install commands; if empty, they are for a clone

# The settings that a methodologist would change, such as sizes, priors and replications, are in the
# parameters cell of each study's notebook in book/. A value given here overrides the notebook's.
simulations:
  three_stage:
    scenarios: [pps]
    batch_size: 100  # replications per job; results do not depend on it
  partitions:
    scenarios: [sorted]
    batch_size: 100
  bands:
    batch_size: 100
  pairs:
    batch_size: 50
  coverage:
    batch_size: 100
  one_stage:
    scenarios: [pps]
    batch_size: 25
  multilevel:
    batch_size: 50
  joint:
    batch_size: 100
  divide_conquer:
    scenarios: [pps]
    batch_size: 12
    jobs: 4  # job j fits subsets j, j + jobs, ...; with 40, every subset has its own
  comparison:
    batch_size: 50
  skew:
    batch_size: 500
  atlas:
    batch_size: 25
  priors:
    batch_size: 250

analyses:
  pair_weights:
    samples: 10  # pooled in each violin
  pair_conditions:
    psus: 500  # of 10 households, all sampled
    replications: 40

# Values that replace those in a notebook's parameters cell, for example
#   notebooks: {three_stage: {show_spread: false}}
notebooks: {}
