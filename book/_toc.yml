format: jb-book
root: index
parts:
  - caption: Tutorials
    chapters:
      - file: tutorials/install
      - file: tutorials/nhanes2
      - file: tutorials/data_briefs
      - file: tutorials/nhanes
      - file: tutorials/paper
      - file: tutorials/dhs
      - file: tutorials/acs
      - file: tutorials/release
      - file: tutorials/pisa
      - file: tutorials/small_areas
      - file: tutorials/mrp
      - file: tutorials/own_program
      - file: tutorials/try_design
  - caption: How-to guides
    chapters:
      - file: how-to/recipes
      - file: how-to/reporting
        title: Reporting intervals
      - file: how-to/from_r
  - caption: The reproduction
    chapters:
      - file: reproduction/overview
      - file: reproduction/notation
  - caption: The first talk
    numbered: 1
    chapters:
      - file: first_talk/informative
      - file: first_talk/conditions
      - file: first_talk/three_stage
      - file: first_talk/partitions
      - file: first_talk/nsduh
  - caption: The second talk
    numbered: 1
    chapters:
      - file: second_talk/programs
      - file: second_talk/bands
      - file: second_talk/pairs
      - file: second_talk/couples
      - file: second_talk/coverage
      - file: second_talk/graphics
      - file: second_talk/cs_sampling
  - caption: The related papers
    numbered: 1
    chapters:
      - file: papers/skew
      - file: papers/one_stage
      - file: papers/multilevel
      - file: papers/joint
      - file: papers/divide_conquer
  - caption: Our own evidence
    numbered: 1
    chapters:
      - file: evidence/priors
      - file: evidence/atlas
      - file: evidence/districts
      - file: evidence/comparison
  - caption: Rebuilding the book
    chapters:
      - file: rebuilding/reproducing
      - file: rebuilding/extending
      - file: rebuilding/cluster
      - file: rebuilding/provenance
      - file: rebuilding/configuration
  - caption: Reference
    chapters:
      - file: reference/files
      - file: reference/designs
      - file: reference/calibration
      - file: reference/weights
      - file: reference/expressions
      - file: reference/describing
      - file: reference/measures
        title: Inequality, poverty and any statistic
      - file: reference/models
      - file: reference/survival
      - file: reference/priors
      - file: reference/missing-data
      - file: reference/adjustment
      - file: reference/answers
      - file: reference/hypotheses
      - file: reference/comparing
        title: Comparisons, mediation and attribution
      - file: reference/tables
      - file: reference/plots
      - file: reference/multilevel
      - file: reference/small-areas
      - file: reference/programs
      - file: reference/joint
      - file: reference/divide
      - file: reference/sampling-plans
        title: Sampling plans
      - file: reference/command
      - file: reference/saved-fits
      - file: reference/speed
      - file: reference/limits
      - file: reference/api
  - caption: Methods
    chapters:
      - file: methods/posterior
      - file: methods/few-psus
      - file: methods/default-prior
      - file: methods/quantiles
      - file: methods/mixed-models
      - file: methods/imputation
      - file: methods/programs
      - file: methods/samplers
      - file: methods/switches
      - file: bibliography
