SIMULATIONS["comparison"] = Simulation(
    scenarios=["noise", "signal"],
    programs=[],
    settings={"sizes": COUNTS | {"items": COUNT | {"multipleOf": 20, "minimum": 200, "maximum": 20000}}},
)
CHAPTERS["comparison"] = Chapter(simulations=["comparison"])
