"""``python harness.py TOOL FOLDER JOBS``: time each job in a JSON file, and print JSON.

It runs in the library's environment, or in the benchmark's for `svy`. Its twin is ``harness.R``.
"""

import gc
import json
import resource
import sys
import traceback
from pathlib import Path
from typing import Any

import numpy as np

_RUNS, _ENOUGH = 4, 1.5  # a job is run again until it has had this many runs, or seconds
_LONG = 6.0  # seconds. Any quicker job runs twice, since a first call also pays for fresh memory

_OPENING = {
    "svybayes": """
import pandas as pd, svybayes as sb, svybayes.reports
d = pd.DataFrame(columns, copy=False)
def design(): return sb.Design(d, "weight", strata="stratum", psu="psu")
def fit(formula, family="bernoulli", on=None, **more):
    return sb.fit(formula, on or design(), family=family, cores=1, progress=False, **more)
def x0(table): return table.set_index("term").loc["x0", ["mean", "design_se"]].tolist()
fit("weight ~ 1", "gaussian", sb.Design(d[["weight"]][:9], "weight")).summary()  # the imports
""",
    "svy": """
import polars as pl, svy
d = pl.DataFrame(columns)
def design(): return svy.Sample(d, svy.Design(stratum="stratum", psu="psu", wgt="weight"))
def x0(fit): return [each.est for each in fit.coefs if each.term == "x0"]
""",
}


def _cpu_seconds() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


def _time(job: dict[str, Any], names: dict[str, Any]) -> dict[str, Any]:
    times: list[float] = []
    while len(times) < _RUNS and sum(times) < (_ENOUGH if len(times) > 1 else _LONG):
        own = dict(names)
        try:
            exec(job["setup"], own)
            gc.collect()
            start = _cpu_seconds()
            result = eval(job["code"], own)
        except Exception:  # one failure must not cost the other rows
            traceback.print_exc()
            return {}
        times.append(_cpu_seconds() - start)
        found = names["x0"](result) if job["checked"] else []
        del result
    return {"seconds": min(times), "x0": found}


if __name__ == "__main__":
    tool, folder, jobs = sys.argv[1:]
    shared = {"columns": {file.stem: np.fromfile(file) for file in sorted(Path(folder).iterdir())}}
    exec(_OPENING[tool], shared)
    print(json.dumps([_time(job, shared) for job in json.loads(Path(jobs).read_text())]))
