# The peers, which only the benchmark needs. `make bench` builds this into bench/.conda.
name: svybayes-bench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - r-base=4.5.3
  - r-survey=4.5
  - r-survival=3.8_12
  - r-mgcv=1.9_4
  - r-lme4=2.0_6
  - r-mice=3.19.0
  - python=3.12.15
  - pip=26.2.1
  - pip:
      - svy==0.35.0
