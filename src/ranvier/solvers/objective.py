"""The full-batch objective, as a function of the flat weights."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from ranvier.engine.codes import Rule
from ranvier.engine.runner import Learner, Update
from ranvier.solvers.problem import Problem


class Objective:
    def __init__(self, problem: Problem, alpha: float) -> None:
        self._training = training = problem.training
        self._learner = Learner(
            problem.network.plan, training.examples, Update(Rule.accumulate), None, problem.n_jobs
        )
        self._penalties = problem.penalised * (alpha / problem.weight_unit)
        self.evaluations = 0

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective and its gradient."""
        self.evaluations += 1
        loss, gradient = self._learner.gradient(flat, self._training.rows)
        pull = self._penalties * flat
        return (loss + float(pull @ flat) / 2) / self._training.weight, (
            gradient + pull
        ) / self._training.weight


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread: its sums vary with their number, and idle ones spin on the engine's cores.

    The limit is the whole process's, so the first fit to start sets it and the last to end lifts it.
    """
    with _lock:
        _limits.append(_limits[0] if _limits else _thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()
