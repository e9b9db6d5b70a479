"""Models and curves of a time to an event.

`risk_sets` has Cox's partial likelihood, with Efron's rule for tied times, and `round_off` decides
which times are tied. `cox` and `weibull` are the two targets, `curves` gives their survival curves,
and `kaplan_meier` those that need no model.
"""
