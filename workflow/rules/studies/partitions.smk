SIMULATIONS["partitions"] = Simulation(
    scenarios=["sorted"],
    programs=["bernoulli"],
    settings={
        "sizes": COUNTS | {"items": COUNT | {"multipleOf": 2, "minimum": 100}},
        "stratum_size": COUNT | {"multipleOf": 2},
        "x2_slope": SLOPE | {"maximum": 0.5},  # beyond it the high half has hardly any zeros
        "prior": PRIOR,
        "with_stan": WITH_STAN,
    },
    fitting=["prior"],
)
CHAPTERS["partitions"] = Chapter(simulations=["partitions"], analyses=["deviations"])
