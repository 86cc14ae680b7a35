"""Simulated annealing through SciPy, then a local polish."""

from contextlib import suppress

import numpy as np

from ranvier.solvers import lbfgs
from ranvier.solvers.monitor import Monitor
from ranvier.solvers.objective import Objective
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import Recipe

# Each weight is sought this far to either side of its start. On scaled inputs, units saturate beyond.
_REACH = 4


class _CooledError(Exception):
    """Raised to leave SciPy's loop, whose own callback runs only at a new lowest point."""


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    if not monitor.progress.iterations:  # A checkpoint is only ever made during the polish.
        with suppress(_CooledError):
            _anneal(Objective(problem, recipe.alpha), recipe, monitor)
    if not monitor.progress.stopped:
        lbfgs.run(problem, recipe, monitor)


def _anneal(objective: Objective, recipe: Recipe, monitor: Monitor) -> None:
    """An iteration is one temperature, at which each weight gets two tries. It records the lowest so far."""
    from scipy.optimize import dual_annealing

    progress = monitor.progress
    progress.resumable = False
    best = progress.arrays["weights"][objective.free]
    lowest, temperatures = objective.value(best), max(recipe.max_iter // 4, 1)

    def energy(free: np.ndarray) -> float:
        nonlocal best, lowest
        if (value := objective.value(free)) < lowest:
            best, lowest = free.copy(), value
        spent = objective.evaluations >= recipe.max_fun
        if objective.evaluations % (2 * free.size) == 0 or spent:
            progress.stale = 0  # Patience is for the polish.
            if (
                monitor.record(lowest, {"weights": objective.weights(best)})
                or spent
                or progress.iterations >= temperatures
            ):
                raise _CooledError
        return value

    bounds = np.column_stack([best - _REACH, best + _REACH])
    dual_annealing(energy, bounds, x0=best, maxiter=temperatures + 1, no_local_search=True, rng=progress.seed)
