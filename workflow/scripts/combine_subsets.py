"""Combine the subsets of every sample in a batch, and fit each sample whole for comparison."""

from pathlib import Path

import pandas as pd
from jobs import batch_cases, logger, start_log, study_module

from svybayes.simulation.tables import load_tables

start_log(snakemake)
study, cases = study_module(snakemake), batch_cases(snakemake)
samples = list(load_tables(snakemake.input.samples, cases))
truths = list(load_tables(snakemake.input.truths, cases))
folders = list(map(Path, snakemake.input.fits))
estimates, steps = study.combine(cases, samples, truths, folders)
estimates.to_parquet(snakemake.output.estimates)
study.forecasts(cases, samples).to_parquet(snakemake.output.forecasts)
times = [pd.DataFrame(steps), *(pd.read_parquet(folder / "times.parquet") for folder in folders)]
pd.concat(times).to_parquet(snakemake.output.times)
logger.info("Failed fits: %d", estimates["failure"].count())
