# What readers search for, by the page that should come first. Each phrase also enters the index.
# One form is enough: a search ignores plurals, hyphens and the differences of US spelling.
how-to/reporting: [credible intervals, confidence intervals, p-values, methods section]
how-to/from_r: [svyglm, svydesign, R survey package, csSampling]
tutorials/nhanes2: [logistic regression, odds ratios, getting started, quick start]
tutorials/small_areas: [small area estimation, county releases]
tutorials/dhs: [DHS tables, indicators by background characteristics]
reference/plots: [choropleth maps, shapefiles, GeoJSON]
tutorials/install: [example data, synthetic survey, offline, showing figures]
rebuilding/reproducing: [rebuild, build the book]
tutorials/mrp: [MRP]
papers/multilevel: [mixed models, multilevel models, random effects]
reference/multilevel:
  - mixed models
  - mixed effects
  - multilevel models
  - hierarchical models
  - random effects
  - random slopes
  - glmer
  - lmer
reference/designs:
  - Taylor linearisation
  - replicate weights
  - sampling weights
  - subpopulations
  - domain analysis
  - finite population correction
reference/models: [Likert scales, ordinal regression, proportional odds]
reference/adjustment:
  [robust standard errors, sandwich variance, design effects, degrees of freedom]
reference/answers: [marginal effects, predictive margins, predictions, contrasts, Wald tests]
reference/hypotheses:
  - posterior probabilities
  - trend tests
  - dose-response curves
  - model comparison
  - cross-validation
  - relative risks
  - prevalence ratios
reference/comparing:
  [mediation analysis, indirect effects, attributable fractions, suest, AUC, ROC curves, collinearity]
reference/priors: [priors, shrinkage priors, prior predictive checks, sensitivity analysis]
reference/tables: [regression tables, export to Word, LaTeX tables, subgroup analysis, forest plots, Excel workbooks]
reference/measures:
  [Gini coefficient, concentration index, poverty rate, correlations, standard deviations, bootstrap]
reference/describing:
  - descriptive statistics
  - prevalences
  - weighted means
  - weighted medians
  - margins of error
  - age adjustment
  - age standardisation
  - chi-squared tests
  - crosstabs
  - cell suppression
  - Table 1
reference/calibration: [raking, post-stratification, weight trimming, GREG]
reference/survival: [survival analysis, Cox regression, hazard ratios, Kaplan-Meier]
reference/missing-data: [skip patterns, skipped questions, mice, smcfcs, chained equations, scale scores]
reference/weights:
  - nonresponse adjustment
  - nonresponse weights
  - weighting classes
  - two-phase samples
  - case-cohort studies
  - propensity scores
  - inverse probability weighting
  - IPTW
  - covariate balance
  - export weights
reference/files: [value labels, SPSS files, Stata files, Qualtrics, SurveyMonkey]
