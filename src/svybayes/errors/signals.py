"""Let a request to terminate unwind the stack, as Ctrl-C does, so that cleaning up happens."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def exiting_cleanly() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into `SystemExit` within the block.

    A signal that the host program handles or ignores is left to it. So is every signal when the
    block is not in the main thread, since only that thread can receive one.
    """
    in_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _TERMINATING if in_main and signal.getsignal(each) is signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, _exit)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _exit(number: int, frame: FrameType | None) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # a repeat must not cut the cleaning up short
    raise SystemExit(128 + number)  # the status that a shell reports for death by this signal
