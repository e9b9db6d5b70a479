SIMULATIONS["three_stage"] = Simulation(
    scenarios=["pps"],
    programs=["bernoulli"],
    settings={
        # Five persons to a PSU.
        "sizes": COUNTS | {"items": COUNT | {"multipleOf": 5, "minimum": 25, "maximum": 1000}},
        "first_stage": {"enum": ["pps", "equal"]},
        "x2_slope": SLOPE,
        "weight_cap": {
            "anyOf": [{"type": "null"}, {"type": "number", "minimum": 1}],
            "description": "null, or a number of at least 1",
        },
        "prior": PRIOR,
        "with_stan": WITH_STAN,
    },
    fitting=["prior", "weight_cap"],
)
CHAPTERS["three_stage"] = Chapter(simulations=["three_stage"], analyses=["deviations"])
