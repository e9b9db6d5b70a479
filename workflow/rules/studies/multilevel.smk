SIMULATIONS["multilevel"] = Simulation(
    scenarios=[
        "groups",
        "units",
        "both",
        "binary",
        "households",
        "households_given",
        "households_replicates",
        "households_binary",
        "couples",
        "couples_given",
        "two_waves",
        "two_waves_movers",
        "four_waves",
        "four_waves_movers",
        "domains",
        "domains_replicates",
        "small_domains",
    ],
    programs=[],
    settings={"sizes": COUNTS | {"items": COUNT | {"minimum": 10, "maximum": 200}}},
)
CHAPTERS["multilevel"] = Chapter(simulations=["multilevel"])
