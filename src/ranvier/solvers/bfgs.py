"""BFGS with a dense inverse Hessian. SciPy's own takes cubic time for each update; this takes quadratic."""

import numpy as np

from ranvier.solvers.line_search import loose_search
from ranvier.solvers.monitor import Monitor
from ranvier.solvers.objective import Objective
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import Recipe


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    from scipy.linalg.blas import dsymv, dsyr2

    objective, progress = Objective(problem, recipe.alpha), monitor.progress
    free = progress.arrays["weights"][objective.free]
    value, gradient = objective(free)
    # Only one triangle is kept up. None stands for a fresh start, along the gradient.
    stored = progress.arrays.get("inverse_hessian")
    inverse = stored.T.copy(order="F") if stored is not None and stored.size else None
    reached: tuple[float, np.ndarray] = value, gradient

    def along(step: float) -> float:
        nonlocal reached
        reached = objective(
            free + step * direction
        )  # The first try is usually taken, and then needs its gradient.
        return reached[0]

    while not progress.stopped:
        direction = -gradient if inverse is None else dsymv(-1, inverse, gradient)
        slope = float(gradient @ direction)
        first_try = 1 if inverse is not None else min(1, (-slope or 1) ** -0.5)
        if not (step := loose_search(along, value, slope, first_try) if slope < 0 else 0):
            if inverse is None:
                return monitor.finish("no step downhill could be found", value)
            inverse = None
            continue
        move, change = step * direction, reached[1] - gradient
        free, (value, gradient) = free + move, reached
        if (bend := float(move @ change)) > 0:
            if inverse is None:
                inverse = np.eye(free.size, order="F")
                inverse *= max(bend / float(change @ change), 1)
            image = dsymv(1, inverse, change)
            other = move * ((1 + change @ image / bend) / 2) - image
            inverse = dsyr2(1 / bend, move, other, a=inverse, overwrite_a=True)
        matrix = np.empty((0, 0)) if inverse is None else inverse.T
        monitor.record(value, {"weights": objective.weights(free), "inverse_hessian": matrix})
    return None
