# Five to a PSU.
HOUSEHOLDS = COUNTS | {"items": COUNT | {"multipleOf": 5, "minimum": 200, "maximum": 2000}}

SIMULATIONS["pairs"] = Simulation(
    scenarios=["all", "high", "low"],
    programs=["quantile_spline"],
    settings={"sizes": HOUSEHOLDS, "quantile": QUANTILE, "with_stan": WITH_STAN} | SPLINE,
    fitting=list(SPLINE),
)
ANALYSES["pair_weights"] = Analysis(settings={"sizes": HOUSEHOLDS, "samples": COUNT})
ANALYSES["pair_conditions"] = Analysis(
    settings={"psus": COUNT | {"minimum": 10}, "replications": COUNT | {"minimum": 2}}
)
CHAPTERS["pairs"] = Chapter(simulations=["pairs"], analyses=["pair_weights", "pair_conditions"])
