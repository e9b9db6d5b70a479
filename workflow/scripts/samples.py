"""Draw a sample from each population in a batch."""

from jobs import batch_cases, start_log, study_module

from svybayes.simulation.tables import load_tables, save_tables

start_log(snakemake)
study, cases = study_module(snakemake), batch_cases(snakemake)
populations = load_tables(snakemake.input.populations, cases)
save_tables(snakemake.output.samples, cases, map(study.sample, cases, populations))
