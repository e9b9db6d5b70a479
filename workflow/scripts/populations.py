"""Generate a batch's populations, and compute the truth from each."""

from jobs import batch_cases, start_log, study_module

from svybayes.simulation.cases import by_scenario
from svybayes.simulation.tables import save_tables

start_log(snakemake)
study = study_module(snakemake)
for cases in by_scenario(batch_cases(snakemake)):
    populations = list(map(study.population, cases))
    save_tables(snakemake.output.populations, cases, populations)
    save_tables(snakemake.output.truths, cases, map(study.truth, cases, populations))
