"""Newton steps with Levenberg and Marquardt's damping: the loop that lm, bayes and newton share."""

from collections.abc import Callable

import numpy as np

from ranvier.solvers.gauss_newton import gauss_newton
from ranvier.solvers.monitor import NO_STEP, Monitor
from ranvier.solvers.objective import Objective
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import Recipe

_FIRST_DAMPING = 1e-2
_LEAST_DAMPING, _MOST_DAMPING = 1e-20, 1e10


def run_lm(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    objective = Objective(problem, recipe.alpha)
    descend(objective, monitor, lambda free: with_penalties(objective, loss_curvature(objective, free)))


def run_newton(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    objective = Objective(problem, recipe.alpha)
    descend(objective, monitor, objective.hessian)


def loss_curvature(objective: Objective, free: np.ndarray) -> np.ndarray:
    """JᵀJ of the summed loss, for the free weights."""
    problem = objective.problem
    matrix = gauss_newton(
        problem.network.with_weights(objective.weights(free)), problem.training, problem.n_jobs
    )
    return matrix[objective.free][:, objective.free]


def with_penalties(objective: Objective, matrix: np.ndarray) -> np.ndarray:
    """Turn the summed loss's curvature into the objective's, in place."""
    matrix[np.diag_indices_from(matrix)] += objective.penalties[objective.free]
    matrix /= objective.problem.training.weight
    return matrix


def cholesky(matrix: np.ndarray, shift: float) -> np.ndarray | None:
    """The lower factor of matrix + shift * I, or None if that is not positive definite."""
    from scipy.linalg.lapack import dpotrf

    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += shift
    factor, failed = dpotrf(shifted.T, lower=True, overwrite_a=True)
    return None if failed else factor


def descend(
    objective: Objective,
    monitor: Monitor,
    curvature: Callable[[np.ndarray], np.ndarray],
    shifting: bool = False,
) -> None:
    """An iteration is an accepted step. The damping follows how well the last was foreseen (Nielsen).

    A `shifting` objective is changed by `curvature`, so its bottom is no reason to stop.
    """
    from scipy.linalg.lapack import dpotrs

    progress = monitor.progress
    free = progress.arrays["weights"][objective.free]
    while not progress.stopped:
        matrix = curvature(free)
        value, gradient = objective(free)
        damping, growth = progress.state.get("damping", _FIRST_DAMPING), 2
        while damping < _MOST_DAMPING:
            if (factor := cholesky(matrix, damping)) is not None:
                step = -dpotrs(factor, gradient, lower=True)[0]
                if (lower := objective.value(free + step)) < value:
                    break
            damping, growth = damping * growth, growth * 2
        else:
            if not shifting:
                return monitor.finish(NO_STEP, value)
            monitor.record(value, {"weights": objective.weights(free)})
            continue
        foreseen = step @ (damping * step - gradient) / 2
        damping *= max(1 / 3, 1 - (2 * min((value - lower) / foreseen, 1) - 1) ** 3)
        progress.state["damping"] = max(float(damping), _LEAST_DAMPING)
        free = free + step
        monitor.record(lower, {"weights": objective.weights(free)})
    return None
