BANDS_SIZE = COUNT | {"multipleOf": 10, "minimum": 200, "maximum": 5000}  # ten to a PSU

SIMULATIONS["bands"] = Simulation(
    scenarios=["median", "lower_quartile", "upper_quartile", "lower_decile", "upper_decile"],
    programs=["quantile_spline"],
    settings={"sizes": COUNTS | {"items": BANDS_SIZE}, "with_stan": WITH_STAN} | SPLINE,
    fitting=list(SPLINE),
)
ANALYSES["band_example"] = Analysis(
    programs=["quantile_spline"], settings={"size": BANDS_SIZE} | SPLINE
)
CHAPTERS["bands"] = Chapter(simulations=["bands"], analyses=["band_example"])
