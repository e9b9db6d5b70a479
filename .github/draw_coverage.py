"""Draw the README's figure from the coverage study's results, at full scale."""

import pandas as pd
import plotnine as p9

from svybayes import plots

DESIGNS = {
    "DE1": "Clusters of\nunrelated people",
    "DE5": "Clusters of\nidentical people",
    "PPS1": "By size",
    "SPPS1": "By size,\nin strata",
    "PPS3": "Three stages",
    "SPPS3": "Three stages,\nin strata",
}

summary = pd.read_csv("results/coverage/summary.csv")
rows = summary.query("target == 'x1' and method in ['unadjusted', 'adjusted']")
count = rows["replications"].max()
rows = rows.assign(
    target=f"Slope of a logistic regression, in {count:,} samples from each design",
    scenario=pd.Categorical(rows["scenario"].map(DESIGNS), [*DESIGNS.values()]),
)
figure = plots.coverage(rows) + p9.labs(x="Sampling design")
figure.save(".github/coverage.png", width=7.5, height=3.1, dpi=160, verbose=False)
