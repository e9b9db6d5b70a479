"""Everything that sets a mixed model's weights, in the order in which it happens.

1. `scheme` reads the arguments of `fit`, and any column of group weights.
2. `kinds` tells sampled groups, which count by their weights, from domains, which count once.
3. `scaling` weights each group, and scales the rows within it to the sizes of `clustering`.
4. `within` asks whether rows were selected informatively within their groups.
5. `response` asks whether groups lost rows for their effects, and `waves` whether by attrition.
6. `pairs` then forms the pairs of the pairwise likelihood, and `pair_weights` weights them.
"""
