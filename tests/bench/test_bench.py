"""The benchmark's gauges and its arithmetic. Nothing here is a test of speed."""

import subprocess
import sys

import pytest

from bench import report, rows
from bench.measure import FAILED, Job, Measurement, measure, watch
from bench.workloads import WORKLOADS


def test_a_process_is_charged_its_cpu_time_and_peak_memory():
    work = "import time\nheld = b'x' * 100_000_000\nwhile time.process_time() < 0.3: pass\nprint(1)"
    printed, used = watch([sys.executable, "-c", work])
    assert printed == "1\n"
    assert used.seconds >= 0.3
    assert used.peak > 100e6
    with pytest.raises(subprocess.CalledProcessError):
        watch([sys.executable, "-c", "raise SystemExit(1)"])


def test_a_job_that_fails_costs_no_other_its_measurement(tmp_path):
    good, bad = (rows.ours("wide_1000", formula) for formula in ("y ~ x0", "y ~ absent"))
    taken = measure([bad, good], tmp_path)
    assert taken[bad] == FAILED
    estimate, error = taken[good].x0
    assert estimate == pytest.approx(-0.3, abs=4 * error)


def test_every_row_has_its_data():
    every = [*rows.CHIEF, *rows.OTHERS, *(row for some in rows.BY_SIZE.values() for row in some)]
    named = {job.data.removesuffix(".csv") for row in every for job in (row.ours, *row.others)}
    assert named - set(WORKLOADS) == {"dat14.rda"}


def test_a_row_is_set_beside_the_fastest_peer():
    ours, slow, quick = (Job("R", "", "", name=name) for name in ("ours", "slow", "quick"))
    taken = {ours: Measurement(2, 3e8), slow: Measurement(50, 9e9), quick: Measurement(4, 2e8)}

    def cells(memory=False):
        table = report.comparisons([rows.Row("Work", ours, (slow, quick), memory=memory)], taken)
        return table.splitlines()[-1].strip("| ").split(" | ")[1:]

    assert cells() == ["2 s", "quick: 4 s", "0.5"]
    assert cells(memory=True) == ["2 s; 0.30 GB", "quick: 4 s; 0.20 GB", "0.5; 1.5"]
    taken[slow] = taken[quick] = FAILED
    assert cells()[1].endswith("failed")
