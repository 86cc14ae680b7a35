"""BFGS with a dense inverse Hessian. SciPy's own takes cubic time for each update; this takes quadratic."""

from functools import partial

import numpy as np

from ranvier.solvers.line_search import way_to_bottom, wolfe_search
from ranvier.solvers.monitor import NO_STEP, Monitor
from ranvier.solvers.objective import Objective
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import Recipe

# BFGS soon corrects an inverse Hessian that is too large, but hardly one that is too small, and a network
# is very flat in most directions. So it starts at this much for each row, far above the usual guess.
_BOLDNESS = 0.04
# Full steps are then too long for a while. Each search starts at most this far beyond the last step.
_GROWTH = 3


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    from scipy.linalg.blas import dsymv, dsyr2

    objective, progress = Objective(problem, recipe.alpha), monitor.progress
    free = progress.arrays["weights"][objective.free]
    value, gradient = objective(free)
    # Only one triangle is kept up. None stands for a fresh start, from the guess.
    stored = progress.arrays.get("inverse_hessian")
    inverse = stored.T.copy(order="F") if stored is not None and stored.size else None
    # Unscaled inputs curve the objective by their square, which the first guess allows for.
    guess = objective.leverage() ** -2

    def along(start: np.ndarray, direction: np.ndarray, step: float) -> tuple[float, float, np.ndarray]:
        reached, slopes = objective(start + step * direction)
        return reached, float(slopes @ direction), slopes

    while not progress.stopped:
        direction = -guess * gradient if inverse is None else dsymv(-1, inverse, gradient)
        slope = float(gradient @ direction)
        reach = abs(slope or 1) ** -0.5 if inverse is None else _GROWTH * progress.state.get("step", 1)
        if inverse is not None and reach < 1:  # Likely too far, so the value alone is enough to aim by.
            reach = way_to_bottom(reach, value, slope, objective.value(free + reach * direction), 2)
        found = slope < 0 and wolfe_search(partial(along, free, direction), value, slope, min(1, reach))
        if not found:
            if inverse is None:
                return monitor.finish(NO_STEP, value)
            inverse = None
            continue
        move, change = found.step * direction, found.gradient - gradient
        free, value, gradient = free + move, found.value, found.gradient
        progress.state["step"] = 1 if inverse is None else found.step
        if (bend := float(move @ change)) > 0:
            if inverse is None:
                inverse = np.diag(guess).T
                inverse *= max(
                    bend / float(change @ (guess * change)), _BOLDNESS * problem.training.weight, 1
                )
            image = dsymv(1, inverse, change)
            other = move * ((1 + change @ image / bend) / 2) - image
            inverse = dsyr2(1 / bend, move, other, a=inverse, overwrite_a=True)
        matrix = np.empty((0, 0)) if inverse is None else inverse.T
        monitor.record(value, {"weights": objective.weights(free), "inverse_hessian": matrix})
    return None
