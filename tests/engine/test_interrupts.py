"""A run that is interrupted, or cannot write, leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

from svybayes.engine import available_cores, compile_program
from svybayes.errors.signals import exiting_cleanly

COMMAND = "from svybayes.cli import main; main()"
LIBRARY = (
    "import svybayes as sb; design = sb.Design(sb.read_table('people.csv'), 'w'); "
    "sb.fit('y ~ x', design, family='bernoulli', draws=10**6, cores=2, progress=False, "
    "algorithm='nuts')"
)
OPTIONS = (
    "fit people.csv --formula y~x --family bernoulli --weights w --out fit --cores 2 "
    "--algorithm nuts"
)


@pytest.fixture
def start(tmp_path):
    """Start Python in a group of its own; afterwards, check that it left no process or file."""
    compile_program("bernoulli")
    rng = np.random.default_rng(1)
    people = pd.DataFrame({"x": rng.normal(size=2000), "y": rng.integers(2, size=2000), "w": 1})
    people.to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "temporary").mkdir()
    started = []

    def start(code, options=""):
        process = psutil.Popen(
            [sys.executable, "-c", code, *options.split()],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path / "temporary")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            # A shell's background jobs inherit a SIGINT that is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with pytest.raises(ProcessLookupError):  # the group is empty
            os.killpg(process.pid, signal.SIGKILL)
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")}
    assert left == {"people.csv", "temporary"}


def wait_for_stan(process, folder):
    while len(list(folder.glob("temporary/svybayes-*/*.csv"))) < 2:
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGTERM)],
    ids=["Ctrl-C at a terminal", "SIGINT to Python alone", "SIGTERM"],
)
def test_the_command_stops_quietly(start, tmp_path, send, number):
    process = start(COMMAND, f"{OPTIONS} --draws 1000000")
    wait_for_stan(process, tmp_path)
    send(process.pid, number)
    out, err = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert not out
    assert all(line.startswith("Sampling: ") for line in err.splitlines() if line), err


def test_a_script_that_is_terminated_cleans_up(start, tmp_path):
    process = start(LIBRARY)
    wait_for_stan(process, tmp_path)
    process.terminate()
    assert process.communicate(timeout=60) == ("", "")
    assert process.returncode == 128 + signal.SIGTERM


def test_termination_while_writing_leaves_no_half_written_file(start):
    process = start(
        "import pathlib, signal; from svybayes.files.atomic import written_whole\n"
        "with written_whole(pathlib.Path('fit.zip')) as file:\n"
        "    file.write_text('half'); signal.raise_signal(signal.SIGTERM)"
    )
    assert process.communicate(timeout=60) == ("", "")
    assert process.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize("limit", [1_000, 200_000], ids=["the data", "the draws"])
def test_a_failed_write_is_a_plain_error(start, limit):
    full = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    process = start(f"{full}; {COMMAND}", f"{OPTIONS} --chains 2 --draws 4000")
    out, err = process.communicate(timeout=120)
    assert (process.returncode, out) == (1, "")
    (line,) = [line for line in err.splitlines() if not line.startswith("Sampling: ")]
    assert line.startswith("Error: ")
    assert "disk space" in line


def test_the_hosts_handlers_are_left_as_they_were():
    def own(number, frame):
        pass

    for handler in (own, signal.SIG_IGN, signal.SIG_DFL):
        before = signal.signal(signal.SIGTERM, handler)
        try:
            with exiting_cleanly():
                assert (signal.getsignal(signal.SIGTERM) is handler) == (handler != signal.SIG_DFL)
            assert signal.getsignal(signal.SIGTERM) is handler
        finally:
            signal.signal(signal.SIGTERM, before)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux pins processes")
def test_the_default_cores_are_those_allowed():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert available_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)
