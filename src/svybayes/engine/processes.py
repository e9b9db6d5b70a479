"""The cores that a job may use, and the processes that it must not leave behind."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

_limits: list[int] = []


def available_cores() -> int:
    """Count the cores that this process may run on, which under a scheduler is not all of them."""
    count = min([os.cpu_count() or 1, *_limits])  # the first heeds PYTHON_CPU_COUNT
    return min(count, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else count


@contextmanager
def at_most_cores(cores: int | None) -> Iterator[None]:
    """Lower `available_cores` for the whole process within a block, as the command does."""
    before = len(_limits)
    _limits.extend([] if cores is None else [max(cores, 1)])
    try:
        yield
    finally:
        del _limits[before:]


def one_blas_thread() -> AbstractContextManager[object]:
    """Keep linear algebra to one thread within a block.

    Left alone it would take every core whatever the user allowed, and round its sums differently
    on each number of them.
    """
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the loaded libraries takes longer than a small fit


def stoppable[T](work: Callable[[], T], folder: Path) -> T:
    """Call `work`; if interrupted, first end the processes that it started on files in `folder`.

    cmdstanpy gives no hold on its processes. It leaves them running after an interrupt, and
    goes on to start the chains that were waiting.
    """
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        try:
            return future.result()
        finally:
            while not future.done():
                _kill_children_using(folder)
                wait([future], timeout=0.02)


def _kill_children_using(folder: Path) -> None:
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):  # it may have ended by itself
            if any(str(folder) in argument for argument in child.cmdline()):
                child.kill()
