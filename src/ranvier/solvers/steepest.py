"""Steepest descent, with a fixed step or a line search."""

import numpy as np

from ranvier.solvers.line_search import exact_search, loose_search
from ranvier.solvers.monitor import NO_STEP, Monitor
from ranvier.solvers.objective import Objective
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import Recipe

SEARCHES = {"fixed": None, "exact": exact_search, "loose": loose_search}


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    objective, progress = Objective(problem, recipe.alpha), monitor.progress
    free = progress.arrays["weights"][objective.free]
    value, gradient = objective(free)

    def along(step: float) -> float:
        return objective.value(free - step * gradient)

    while not progress.stopped:
        if (norm := float(np.linalg.norm(gradient))) <= recipe.tol:
            return monitor.finish(f"the gradient's norm fell to tol={recipe.tol:g}", value)
        step = recipe.rate
        if search := SEARCHES[recipe.line_search]:
            # It starts from twice the last step, so that steps can grow as well as shrink.
            step = search(along, value, -(norm**2), progress.state.get("step", step))
        if not step:
            return monitor.finish(NO_STEP, value)
        progress.state["step"] = 2 * step
        free = free - step * gradient
        value, gradient = objective(free)
        monitor.record(value, {"weights": objective.weights(free)})
    return None
