ANALYSES["couples"] = Analysis(
    programs=["quantile_spline"],
    data=["phsample.RData"],
    settings={"quantile": QUANTILE, "draws": DRAWS, "selections": COUNT | {"minimum": 2}} | SPLINE,
)
CHAPTERS["couples"] = Chapter(analyses=["couples"])
