"""Divide and conquer. Rules of its own stand in for `fit` and `analyse`."""

SIMULATIONS["divide_conquer"] = Simulation(
    scenarios=["pps"],
    programs=["bernoulli"],
    settings={
        "sizes": COUNTS | {"items": COUNT | {"minimum": 200}},
        "subsets": COUNTS | {"items": COUNT | {"minimum": 2}},
        "jobs": COUNT,
        "draws": COUNT | {"minimum": 500},
    },
    fitting=["subsets", "jobs", "draws"],
    requires={
        "each subset needs 100 rows, for the rarest region": lambda s: (
            min(s["sizes"]) >= 100 * max(s["subsets"])
        )
    },
)
ANALYSES["divide_conquer"] = Analysis()
CHAPTERS["divide_conquer"] = Chapter(simulations=["divide_conquer"], analyses=["divide_conquer"])


ruleorder: combine_subsets > fit
ruleorder: compare_subsets > analyse


rule fit_subsets:
    input:
        code=study_code("fit_subsets"),
        programs=programs_of(SIMULATIONS),
        samples=rules.samples.output.samples,
    output:
        fits=directory("results/{study}/subsets/{batch}/{job}"),
    log:
        "results/logs/fit_subsets/{study}.{batch}.{job}.log",
    wildcard_constraints:
        study="divide_conquer",
        job=r"\d+",
    params:
        changes=changes("fit_subsets/{study}.{batch}.{job}"),
        seed=config["seed"],
        settings=case_settings,
    priority: 1
    threads: 1
    resources:
        **needs(mem_mb=1500, minutes=20),
    script:
        "../../scripts/fit_subsets.py"


rule combine_subsets:
    input:
        code=study_code("combine_subsets"),
        programs=programs_of(SIMULATIONS),
        samples=rules.samples.output.samples,
        truths=rules.populations.output.truths,
        fits=lambda w: expand(
            rules.fit_subsets.output.fits, job=range(case_settings(w)["jobs"]), **w
        ),
    output:
        estimates="results/{study}/estimates/{batch}.parquet",
        forecasts="results/{study}/forecasts/{batch}.parquet",
        times="results/{study}/times/{batch}.parquet",
    log:
        "results/logs/combine_subsets/{study}.{batch}.log",
    wildcard_constraints:
        study="divide_conquer",
    params:
        changes=changes("combine_subsets/{study}.{batch}"),
        seed=config["seed"],
        settings=case_settings,
    priority: 1
    threads: 1
    resources:
        **needs(mem_mb=1500, minutes=20),
    script:
        "../../scripts/combine_subsets.py"


rule compare_subsets:
    input:
        unpack(
            lambda w: {
                name: expand(file, study=w.study, batch=batches(w.study))
                for name, file in rules.combine_subsets.output.items()
            }
        ),
        code=study_code("compare_subsets"),
    output:
        tables=directory("results/{study}/tables"),
    log:
        "results/logs/compare_subsets/{study}.log",
    wildcard_constraints:
        study="divide_conquer",
    params:
        changes=changes("compare_subsets/{study}"),
    threads: 1
    resources:
        **needs(mem_mb=1500, minutes=5),
    script:
        "../../scripts/compare_subsets.py"
