"""Share independent pieces of work, such as imputations, between the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from svybayes.engine.processes import available_cores, one_blas_thread

# NumPy lets another thread run only while it works on an array. With fewer rows than this, the
# threads would mostly wait for one another.
_LEAST_ROWS = 20_000
_MOST_THREADS = 4  # more gain little, for that reason, and each holds arrays of its own


def threads_for(rows: int, cores: int | None) -> int:
    """Count the threads that are worth starting, for pieces of work on this many rows."""
    return min(cores or available_cores(), _MOST_THREADS) if rows >= _LEAST_ROWS else 1


def in_threads[T, R](work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Give the result for each item, in order, or raise the first error in that order."""
    with one_blas_thread():
        if threads == 1:
            yield from map(work, items)
        else:
            with ThreadPoolExecutor(threads) as pool:
                yield from pool.map(work, items)
