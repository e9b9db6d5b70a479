"""Report on a long run of the sampler, and stay silent during a short one."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_FIRST_REPORT = 3.0  # seconds
_LONGEST_WAIT = 60.0


@contextmanager
def watching(
    done: Callable[[], str], announce: Callable[[str], None], work: str = "Sampling"
) -> Iterator[None]:
    """Announce how much of the `work` is `done`, less often as time goes by."""
    finished, start = threading.Event(), time.monotonic()

    def report() -> None:
        wait = _FIRST_REPORT
        while not finished.wait(wait):
            seconds = time.monotonic() - start
            announce(f"{work}: {done()} in {seconds:.0f} s.")
            wait = min(1.5 * wait, _LONGEST_WAIT)

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def draws_written(folder: Path) -> int:
    """Count the draws that Stan has written to a folder."""
    return sum(map(_count_draws, folder.glob("*.csv")))


def _count_draws(file: Path) -> int:
    with file.open("rb") as lines:
        return sum(not line.startswith((b"#", b"lp__")) for line in lines)
