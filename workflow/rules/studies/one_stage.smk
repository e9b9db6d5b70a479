SIMULATIONS["one_stage"] = Simulation(
    scenarios=["pps"],
    programs=["counts"],
    settings={
        "sizes": COUNTS | {"items": COUNT | {"minimum": 200, "maximum": 8595}},
        "with_stan": WITH_STAN,
    },
)
CHAPTERS["one_stage"] = Chapter(simulations=["one_stage"])
