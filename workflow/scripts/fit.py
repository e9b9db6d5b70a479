"""Fit every method to each sample in a batch."""

from jobs import batch_cases, logger, start_log, study_module

from svybayes.simulation.stages import fit_samples
from svybayes.simulation.tables import load_tables

start_log(snakemake)
study, cases = study_module(snakemake), batch_cases(snakemake)
samples = load_tables(snakemake.input.samples, cases)
truths = load_tables(snakemake.input.truths, cases)
estimates = fit_samples(study, cases, samples, truths, snakemake.params.with_stan)
estimates.to_parquet(snakemake.output.estimates)
logger.info("Failed fits: %d", estimates["failure"].count())
