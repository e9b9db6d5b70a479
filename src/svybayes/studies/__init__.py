"""The book's simulation studies and data analyses.

A simulation is a module with the four functions of `svybayes.simulation.stages.Study`. An analysis
is a module with a function ``analyse(settings, seed, files)`` that returns tables by name.
"""

import os

# The workflow names its folder studies/ here. A reader's copy of one of these modules then
# replaces it for every study and notebook that imports it.
if folder := os.environ.get("SVYBAYES_STUDIES"):
    __path__.insert(0, folder)
