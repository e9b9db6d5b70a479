"""The rules that every study shares. A batch is a range of replications of all its cells.

Priorities start the long jobs early, and leave the short notebooks to fill the cores at the end.
The book's provenance page shows what each rule takes, to set beside what it asks for here.
"""

# A study imports these, but few populations or samples call them. `changes` catches those that do.
FITTING = (
    *("svybayes.fitting", "svybayes.answers", "svybayes.inference", "svybayes.estimators"),
    *("svybayes.engine", "svybayes.studies.talk_logistic", "svybayes.studies.talk_spline"),
)


rule compile:
    input:
        code=code("compile"),
        program=lambda w: relative_names([program_file(w.program)])[0],
        stan=lambda w: stan_files([w.program]),
    output:
        touch("results/programs/{program}.compiled"),
    log:
        "results/logs/compile/{program}.log",
    params:
        shared=SHARED_CACHE,
    priority: 3
    threads: 1
    resources:
        **needs(mem_mb=4000, minutes=10),
    script:
        "../scripts/compile.py"


rule populations:
    input:
        code=study_code("populations", skip=FITTING),
    output:
        populations=temp(directory("results/{study}/populations/{batch}")),  # large, and quick to make
        truths=directory("results/{study}/truths/{batch}"),
    log:
        "results/logs/populations/{study}.{batch}.log",
    params:
        changes=changes("populations/{study}.{batch}"),
        seed=config["seed"],
        settings=sampling_settings,
    priority: largest_first(1)
    threads: 1
    resources:
        **needs(mem_mb=2000, minutes=5),
    script:
        "../scripts/populations.py"


rule samples:
    input:
        code=study_code("samples", skip=FITTING),
        populations=rules.populations.output.populations,
    output:
        samples=directory("results/{study}/samples/{batch}"),
    log:
        "results/logs/samples/{study}.{batch}.log",
    params:
        changes=changes("samples/{study}.{batch}"),
        seed=config["seed"],
        settings=sampling_settings,
    priority: 2  # frees the populations' disk space
    threads: 1
    resources:
        **needs(mem_mb=2000, minutes=5),
    script:
        "../scripts/samples.py"


rule fit:
    input:
        code=study_code("fit"),
        programs=batch_programs,
        samples=rules.samples.output.samples,
        truths=rules.populations.output.truths,
    output:
        estimates="results/{study}/estimates/{batch}.parquet",
    log:
        "results/logs/fit/{study}.{batch}.log",
    params:
        changes=changes("fit/{study}.{batch}"),
        seed=config["seed"],
        settings=case_settings,
        with_stan=with_stan,
    priority: largest_first(1)
    threads: 1
    resources:
        **needs(mem_mb=1500, minutes=20),
    script:
        "../scripts/fit.py"


rule summarise:
    input:
        code=code("summarise"),
        estimates=lambda w: expand(rules.fit.output, study=w.study, batch=batches(w.study)),
    output:
        summary="results/{study}/summary.csv",
        curves="results/{study}/curves.csv",
        failures="results/{study}/failures.csv",
        agreement="results/{study}/agreement.csv",
    log:
        "results/logs/summarise/{study}.log",
    threads: 1
    resources:
        **needs(mem_mb=1500, minutes=5),
    script:
        "../scripts/summarise.py"


rule analyse:
    input:
        code=study_code("analyse"),
        programs=programs_of(ANALYSES),
        data=lambda w: data_files(ANALYSES[w.study].data),
    output:
        tables=directory("results/{study}/tables"),
    log:
        "results/logs/analyse/{study}.log",
    params:
        changes=changes("analyse/{study}"),
        seed=config["seed"],
        settings=lambda w: config["analyses"].get(w.study, {}),
    priority: 1
    threads: 1
    resources:
        **needs(mem_mb=4000, minutes=20),  # it may compile a program of its own
    script:
        "../scripts/analyse.py"
