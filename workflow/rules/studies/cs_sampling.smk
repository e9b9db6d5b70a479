ANALYSES["cs_sampling"] = Analysis(
    programs=["bernoulli"],
    data=["api.rda", "dat14.rda"],
    settings={"draws": DRAWS, "half_samples": HALF_SAMPLES},
)
CHAPTERS["cs_sampling"] = Chapter(analyses=["cs_sampling"])
