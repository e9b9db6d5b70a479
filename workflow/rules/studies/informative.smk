ANALYSES["informative"] = Analysis(
    programs=["bernoulli"],
    settings={
        "population_size": COUNT,
        "sample_size": COUNT | {"minimum": 100},
        "x2_slope": SLOPE,
        "prior": TALKS_PRIOR,
    },
    requires={
        "sample_size must not exceed population_size": lambda s: (
            s["sample_size"] <= s["population_size"]
        )
    },
)
CHAPTERS["informative"] = Chapter(analyses=["informative"])
