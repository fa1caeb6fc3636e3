"""Spread blocks of rows over as many threads as NumPy's linear algebra is allowed.

Fits may run in several threads at once. While any curve is being fitted, OpenBLAS is held to one thread for
the whole process, but torch's generator and thread count stay as they are.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Event, Lock, Thread
from typing import Any

from threadpoolctl import ThreadpoolController

MAX_THREADS = 8  # beyond this, passes wait for memory and for the interpreter's lock
BLOCKS_PER_TASK = 4


class _SharedBlasLimit:
    """BLAS on one thread, from the start of the first of some overlapping fits to the end of the last.

    OpenBLAS has one limit for the whole process, and only the thread that set it may lift it. The first fit
    may end before the others, so the limit is held by a thread that does nothing else.
    """

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0
        self._original: list[int] = []
        self._holder: Thread | None = None
        self._released = Event()

    def __enter__(self) -> int:
        """Apply the limit, and return the number of threads that BLAS had before it."""
        with self._lock:
            if not self._users:
                self._original = [library["num_threads"] for library in _blas().info()] or [1]
                if max(self._original) > 1:
                    applied, self._released = Event(), Event()
                    self._holder = Thread(target=_hold_limit, args=(applied, self._released), daemon=True)
                    self._holder.start()
                    applied.wait()
            self._users += 1
            return min(self._original)

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._holder is not None:
                self._released.set()
                self._holder.join()
                self._holder = None


def _hold_limit(applied: Event, released: Event) -> None:
    with _blas().limit(limits=1):
        applied.set()
        released.wait()


_shared_limit = _SharedBlasLimit()


@contextmanager
def threads_for_passes() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads that passes over the rows may use.

    Otherwise BLAS's idle threads would busy-wait after each call, and take the cores from the passes.
    """
    # The second limit is for libraries that keep one for each thread, as MKL does.
    with _shared_limit as threads, _blas().limit(limits=1):
        yield min(threads, MAX_THREADS)


def map_in_threads(
    function: Callable[[Any], Any], items: Sequence[Any], batch: int = BLOCKS_PER_TASK
) -> Iterator[Any]:
    """Like `map`. The thread count follows OMP_NUM_THREADS and `threadpoolctl.threadpool_limits`."""
    with threads_for_passes() as threads:
        if threads == 1:
            yield from map(function, items)
            return
        tasks = [items[start : start + batch] for start in range(0, len(items), batch)]
        # A pool for each pass leaves no thread behind to be lost in a fork.
        with ThreadPoolExecutor(threads) as pool:
            for results in pool.map(lambda task: [function(item) for item in task], tasks):
                yield from results


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
