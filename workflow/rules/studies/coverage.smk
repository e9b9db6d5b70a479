COVERAGE_SIZE = COUNT | {"multipleOf": 50, "minimum": 100, "maximum": 500}  # fills ten strata evenly
COVERAGE_FITTING = {"prior": TALKS_PRIOR, "draws": DRAWS, "half_samples": HALF_SAMPLES}

SIMULATIONS["coverage"] = Simulation(
    scenarios=["DE1", "DE5", "PPS1", "SPPS1", "PPS3", "SPPS3"],
    programs=["bernoulli"],
    settings={"sizes": COUNTS | {"items": COVERAGE_SIZE}, "with_stan": WITH_STAN} | COVERAGE_FITTING,
    fitting=list(COVERAGE_FITTING),
)
ANALYSES["coverage_draws"] = Analysis(
    programs=["bernoulli"], settings={"size": COVERAGE_SIZE} | COVERAGE_FITTING
)
CHAPTERS["coverage"] = Chapter(simulations=["coverage"], analyses=["coverage_draws"])
