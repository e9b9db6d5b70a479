SIMULATIONS["joint"] = Simulation(
    scenarios=["lognormal", "gamma", "interaction", "spline"],
    programs=["joint"],
    settings={
        "sizes": COUNTS | {"items": COUNT | {"minimum": 50, "maximum": 1000}},
        "with_stan": WITH_STAN,
    },
)
CHAPTERS["joint"] = Chapter(simulations=["joint"])
