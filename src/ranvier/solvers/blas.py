"""Holding BLAS to one thread while a solver runs."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limits: list[Any] = []


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _one_thread() -> Any:
    return _thread_pools().limit(limits=1, user_api="blas")


class _Keeper(threading.Thread):
    """Holds the limit. threadpoolctl lets only the thread that set OpenBLAS's limit lift it again."""

    def __init__(self) -> None:
        super().__init__(name="ranvier-blas", daemon=True)
        self._holding, self._released = threading.Event(), threading.Event()
        _thread_pools()  # Any failure to load belongs to the caller.
        self.start()
        self._holding.wait()

    def run(self) -> None:
        with _one_thread():
            self._holding.set()
            self._released.wait()

    def release(self) -> None:
        self._released.set()
        self.join()


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS's sums vary with its number of threads, and its idle ones spin on the engine's cores.

    A limit for the whole process lasts from the first fit's start to the last one's end, on any threads.
    """
    with _lock:
        _limits.append(_limits[0] if _limits else _Keeper())
    try:
        with _one_thread():  # for a BLAS whose limit is each thread's own
            yield
    finally:
        with _lock:
            keeper = _limits.pop()
            if not _limits:
                keeper.release()


if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock from a thread that it does not have.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
