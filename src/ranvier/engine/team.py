"""The threads that share a sweep, and how many there may be."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np


@cache
def available_cores() -> int:
    """The cores this process may keep busy."""
    import joblib

    # joblib tells its workers their share through this variable. A worker of any other pool cannot
    # know how many siblings it has, so it keeps to one core.
    processes = sys.modules.get("multiprocessing")
    if "NUMBA_NUM_THREADS" not in os.environ and processes and processes.parent_process():
        return 1
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)


def thread_limit(n_jobs: int | None) -> int:
    """`n_jobs` as a number of threads: None and -1 are all cores, -2 all but one."""
    cores = available_cores()
    if n_jobs is None:
        return cores
    return min(n_jobs, cores) if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


class _Team:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._helpers = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="ranvier")
        self.callers = np.zeros(1, np.int64)
        available_cores.cache_clear()

    def run(self, kernel: Callable[..., None], arguments: tuple[Any, ...], threads: int) -> None:
        """Call `kernel(*arguments, callers, thread)` here and on up to `threads` - 1 helpers.

        Helpers are not waited for. One that starts after the work is done finds nothing to claim.
        """
        callers = self.callers
        try:
            with self._lock:
                callers[0] += 1
            if threads > 1:
                for thread in range(1, min(threads, available_cores() // callers[0])):
                    self._helpers.submit(kernel, *arguments, callers, thread)
            kernel(*arguments, callers, 0)
        finally:
            with self._lock:
                callers[0] -= 1


TEAM = _Team()
if hasattr(os, "register_at_fork"):
    # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=TEAM.reset)
