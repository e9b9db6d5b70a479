ANALYSES["nsduh"] = Analysis(
    programs=["bernoulli"],
    data=["dat14.rda"],
    settings={"prior": TALKS_PRIOR, "draws": DRAWS, "half_samples": HALF_SAMPLES},
)
CHAPTERS["nsduh"] = Chapter(analyses=["nsduh"])
