# %% [markdown]
# # When is the pseudo-posterior consistent?
#
# The weights use each unit's own chance of selection, and nothing about which units are selected
# together. How much dependence between selections can the pseudo-posterior bear, and still close in
# on the truth?

# %% tags=["parameters"]
results = "../../results"
plans = ["srs", "three_stage", "partition", "stratified"]

# The study's settings. Changing one reruns what depends on it.
sizes = [600, 1200, 2400, 4800]  # of the population
stratum_size = 50
threshold = 400  # a pair is dependent if N |deviation| exceeds this

# %%
import plotnine as p9
from mizani.labels import label_comma

from svybayes import plots
from svybayes.studies.pages import publish, read_tables

quantities = read_tables(results, "conditions")["quantities"]
pairs = quantities.pivot(index="population_size", columns="plan", values="dependent_pairs_per_unit")
publish(
    threshold=quantities["threshold"].iloc[0],
    stratum_size=quantities["stratum_size"].iloc[0],
    smallest=pairs.index[0],
    largest=pairs.index[-1],
    **pairs.iloc[0].add_suffix("_first"),
    **pairs.iloc[-1].add_suffix("_last"),
)

# %% [markdown]
# (measuring-dependence)=
# ## Measuring dependence
#
# Let $\pi_{ij}$ be the probability that units $i$ and $j$ are both in the sample. Their *deviation*
# from independent selection is
#
# $$
# \Delta_{ij} = \frac{\pi_{ij}}{\pi_i \pi_j} - 1 .
# $$ (deviation)
#
# It is zero for independent units, positive for units that tend to be selected together, and $-1$
# for units that exclude each other. It matters because the pseudo-posterior rests on a weighted
# mean of log-likelihood terms $\ell_i$, whose variance over repeated samples is
#
# $$
# \begin{aligned}
# &\operatorname{Var}\Bigl(\frac{1}{N}\sum_{i \in \text{sample}} \frac{\ell_i}{\pi_i}\Bigr) \\
# &\quad = \frac{1}{N^2}\sum_{i=1}^N \Bigl(\frac{1}{\pi_i} - 1\Bigr)\ell_i^2 \\
# &\qquad + \frac{1}{N^2}\sum_{i \ne j} \Delta_{ij}\,\ell_i \ell_j .
# \end{aligned}
# $$ (weighted-variance)
#
# The first sum has $N$ terms, so its part vanishes if the weights are bounded. The second has
# about $N^2$, and is the difficulty. {cite:t}`savitsky2016informative` controlled it by asking
# that *every* deviation shrink like $1/N$. No cluster sample does that: two people in one household
# are just as dependent in a large country as in a small one.
#
# {cite:t}`williams2018talk` observed that it is enough for such pairs to be rare. If only of order
# $N$ pairs keep their dependence, they add of order $N/N^2$ to {eq}`weighted-variance`, the same as
# all the others together.
#
# (the-conditions)=
# ## The conditions
#
# Imagine a sequence of ever larger populations, each with its plan. Conditions A1 to A3 concern
# the model, and are those of ordinary Bayesian asymptotics: the model is not too rich, the prior
# puts little mass outside a manageable part of it, and the prior puts enough mass near the truth.
# The rest concern the plan.
#
# A4: bounded weights
# : There is a $\gamma$ with $1/\pi_i \le \gamma$ for all units. No part of the population becomes
#   invisible to the plan.
#
# A5.1: restricted growth of dependence
# : The pairs can be split into two sets. The first holds at most $C_4 N$ pairs, whose dependence
#   is unrestricted. Every pair in the second has $N\,|\Delta_{ij}| \le C_5$.
#
# A5.2: blocks of bounded size
# : A special case of A5.1. Lasting dependence occurs only within blocks, such as clusters or small
#   strata, that grow in number but not in size. Blocks of $m$ units hold $N(m-1)/2$ pairs in all.
#
# A6: a steady sampling fraction
# : The fraction $n/N$ settles at some $f$ between 0 and 1.
#
# (the-theorem)=
# ## The theorem
#
# Write $P_0$ for the distribution that generated the population, $d$ for a weighted Hellinger
# distance, and $\xi_N$ for the rate at which A1 to A3 let an ordinary posterior contract. Under the
# conditions, for large enough constants $K$ and $M$, the pseudo-posterior $\Pi_w$ satisfies
#
# $$
# \begin{aligned}
# &\mathbb{E}\; \Pi_w\bigl\{P : d(P, P_0) \ge M \xi_N \mid \text{sample}\bigr\} \\
# &\quad \le \frac{16\gamma^2(\gamma C_2 + C_3)}{(Kf + 1 - 2\gamma)^2\, N \xi_N^2} \\
# &\qquad + 5\gamma \exp\Bigl(-\frac{K n \xi_N^2}{2\gamma}\Bigr),
# \end{aligned}
# $$ (contraction)
#
# where the expectation is over both the population and the sample {cite:p}`williams2018talk`. The
# left side is the mass that lies far from the truth, and the right side goes to zero as
# $N\xi_N^2$ grows. We state the theorem, and do not prove it.
#
# The constants show what a design costs. Lasting dependence enters through $C_2 = C_4 + 1$, and
# fading dependence through $C_3$; with no lasting dependence, $C_2 = 1$ and the earlier theorem
# returns. Clustering and unequal weights loosen the bound, but leave the rate alone. The theorem
# says nothing about whether a 90% interval covers 90% of the time.
#
# ## Checking four plans
#
# The conditions are about limits, which no computation can reach, but a failure shows quickly. We
# compute every $\Delta_{ij}$ for four plans, on populations of {glue:text}`smallest:,d` to
# {glue:text}`largest:,d` units from {eq}`population-model`:
#
# - a simple random sample of half the units;
# - the {doc}`three-stage plan <three_stage>`, which takes a fifth of the clusters of 30 units;
# - the {doc}`plain partition <partitions>`, which sorts by size and takes the top or the
#   bottom half on the toss of a coin;
# - the stratified partition, which tosses a coin for each {glue:text}`stratum_size:d` sorted
#   units.
#
# A pair counts as dependent when $N\,|\Delta_{ij}|$ exceeds {glue:text}`threshold`. A5.1 asks only
# that some such $C_5$ exists. Ours has to lie above the slight dependence that comes from fixing
# the sample size, and below the smallest $N$. This check is ours, not the talk's. The deviations are
# exact, except between the three-stage plan's clusters, where they are approximated.

# %%
panels = {
    "max_weight": "A4: largest weight",
    "dependent_pairs_per_unit": "A5.1: dependent pairs per unit",
    "largest_block": "A5.2: largest dependent block",
    "sampling_fraction": "A6: sampling fraction",
}
long = (
    quantities[quantities["plan"].isin(plans)]
    .rename(columns=panels)
    .melt(["plan", "population_size"], list(panels.values()))
    .query("value > 0")
)
publish(
    conditions=plots.lines(long, "population_size", "value", colour="plan")
    + p9.geom_point(size=2)
    + p9.facet_wrap("variable", scales="free_y")
    + p9.scale_x_log10(breaks=list(pairs.index), labels=label_comma(), minor_breaks=[])
    + p9.scale_y_log10(labels=lambda breaks: [f"{value:,g}" for value in breaks], minor_breaks=[])
    + p9.labs(x="Population size N (log scale)", y="Value (log scale)")
    + p9.theme(figure_size=(7.5, 5.5), panel_spacing=0.02)
)

# %% [markdown]
# ```{glue:figure} conditions
# :name: conditions-quantities
# :alt: Four panels against N. Only the plain partition's dependent pairs and blocks grow with N.
#
# The quantity that each condition bounds, as the population grows. A level line passes. The three
# plans that take half the units coincide under A4 and A6. Simple random sampling has no dependent
# pairs, so it has no line under A5.1.
# ```
#
# ## What the result shows
#
# Between the smallest and the largest population, the plain partition's dependent pairs per unit
# go from {glue:text}`partition_first:,.1f` to {glue:text}`partition_last:,.1f`. Every pair is
# dependent, so the count is $(N-1)/2$, and **A5.1 fails**. In the largest population the count
# is only {glue:text}`stratified_last:.1f` for the stratified partition, and
# {glue:text}`three_stage_last:.1f` for the three-stage plan. Their dependence stays inside blocks
# of fixed size, and **both pass**.
#
# The two partitions give every unit the same weight, so nothing in an analyst's file of weights
# could tell them apart. The three-stage plan has a different weakness. Its largest weight is high,
# and can creep upwards with $N$, because exponential sizes have no upper limit; a real survey can
# meet A4 by bounding its size measure. The next two chapters test these verdicts by simulation.
