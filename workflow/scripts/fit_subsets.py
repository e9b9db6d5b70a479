"""Fit one job's share of the subsets of every sample in a batch."""

from pathlib import Path

import pandas as pd
from jobs import batch_cases, start_log, study_module

from svybayes.simulation.tables import load_tables

start_log(snakemake)
folder = Path(snakemake.output.fits)
folder.mkdir()
study, cases = study_module(snakemake), batch_cases(snakemake)
samples = list(load_tables(snakemake.input.samples, cases))
job = int(snakemake.wildcards.job)
steps = study.fit_subsets(cases, samples, job, folder)
pd.DataFrame(steps).to_parquet(folder / "times.parquet")
