"""Evaluate a user's program at many points, in one process. Its twin is ``bridge.hpp``."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import stanio

from svybayes.engine.toolchain import NO_ROOM
from svybayes.errors import InputError, StanError
from svybayes.errors.signals import exiting_cleanly
from svybayes.numerics.arrays import Floats, Ints

_READY = b"svybayes is ready\n"


class Evaluator:
    """A running program. Points are unconstrained vectors, with a row each.

    Attributes
    ----------
    coordinates
        The variable to which each unconstrained coordinate belongs.
    variables
        The variable to which each number that the program writes belongs.
    n_parameters
        How many of those, from the first, are in the parameters block.
    fault
        Why the program failed at some point of the last request; otherwise empty.
    """

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests, self._replies = requests, replies
        coordinates, parameters, outputs = (self._line().split() for _ in range(3))
        self.coordinates = np.array([_variable(name) for name in coordinates], dtype=object)
        self.variables = np.array([_variable(name) for name in outputs], dtype=object)
        self._outputs = outputs
        self.n_parameters = len(parameters)
        self.fault = ""

    def columns(self, *variables: str) -> Ints:
        """Give the positions of some variables among the outputs, in the order named."""
        return np.concatenate([np.flatnonzero(self.variables == name) for name in variables])

    def names(self, columns: Ints) -> list[str]:
        """Name some of the outputs, as in ``Omega[1,2]``."""
        return [_bracketed(self._outputs[column]) for column in columns]

    def density(self, points: Floats) -> tuple[Floats, Floats]:
        """Give the log density, up to a constant, and its gradient; NaN where it fails."""
        table = self._ask(points, np.zeros(0, int), 1 + len(self.coordinates), 0)
        return table[:, 0], table[:, 1:]

    def outputs(self, points: Floats, columns: Ints, seed: int = 0) -> Floats:
        """Give some of the outputs; NaN where the program fails before it reaches them."""
        if not len(columns):  # the bridge would take this for a request for the density
            return np.zeros((len(points), 0))
        return self._ask(points, columns, len(columns), seed)

    def _ask(self, points: Floats, columns: Ints, width: int, seed: int) -> Floats:
        head = np.array([len(points), len(columns), seed, *columns], np.int64)
        table = np.empty((len(points), width))
        try:
            self._requests.write(head.tobytes() + np.asarray(points, np.float64).tobytes())
            self._requests.flush()
            whole = self._replies.readinto(table.data) == table.nbytes  # type: ignore[attr-defined]
        except BrokenPipeError:
            whole = False
        if not whole:
            raise StanError("The Stan program crashed while it was being evaluated.")
        self.fault = _tidied(self._line())
        return table

    def _line(self) -> str:
        return self._replies.readline().decode(errors="replace").strip()


@contextmanager
def evaluating(executable: Path, data: Mapping[str, Any]) -> Iterator[Evaluator]:
    """Start a program that `Source.compile` built, on some data, and stop it afterwards."""
    with exiting_cleanly(), tempfile.TemporaryDirectory(prefix="svybayes-") as folder:
        try:
            Path(folder, "data.json").write_text(stanio.dump_stan_json(data))
        except OSError as error:
            raise StanError(f"Could not write Stan's data ({error}). {NO_ROOM}") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"The data must be numbers and arrays of them ({error}).") from error
        process = subprocess.Popen(
            [executable, "diagnose", "data", "file=data.json"],
            cwd=folder,
            env=os.environ | {"SVYBAYES_EVALUATE": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        with process:
            assert process.stdin
            assert process.stdout
            try:
                said = []
                while (line := process.stdout.readline()) not in (_READY, b""):
                    said.append(line.decode(errors="replace"))
                if not line:
                    raise InputError(f"The Stan program refused its data. {_tidied(''.join(said))}")
                yield Evaluator(process.stdin, process.stdout)
            finally:
                process.kill()
                with suppress(BrokenPipeError):  # a request that a crash left unsent
                    process.stdin.close()


def _tidied(message: str) -> str:
    """Drop CmdStan's list of its settings, and the folder in which the program was compiled."""
    message = re.sub(r"(?s)method = diagnose.*?num_threads = [^\n]*", "", message)
    return re.sub(r"\(in '[^']*[/\\]", "(in '", message).strip()


def _variable(name: str) -> str:
    return name.partition(".")[0].partition(":")[0]


def _bracketed(name: str) -> str:
    """Write Stan's ``a.1.2`` as ``a[1,2]``, and its ``a:1``, a tuple's slot, as ``a.1``."""
    return re.sub(r"(\.\d+)+", lambda m: f"[{m[0][1:].replace('.', ',')}]", name).replace(":", ".")
