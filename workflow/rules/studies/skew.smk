SIMULATIONS["skew"] = Simulation(
    scenarios=["mild", "strong"],
    programs=[],
    settings={"sizes": COUNTS | {"items": COUNT | {"multipleOf": 10, "minimum": 200, "maximum": 10000}}},
)
CHAPTERS["skew"] = Chapter(simulations=["skew"])
