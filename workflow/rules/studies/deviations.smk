ANALYSES["deviations"] = Analysis(
    settings={
        "psus_sampled": COUNT | {"minimum": 2, "maximum": 200},
        "units": COUNT | {"minimum": 2, "maximum": 500},
        "strata": COUNTS,
    },
    requires={"each stratum needs two units": lambda s: 2 * max(s["strata"]) <= s["units"]},
)
