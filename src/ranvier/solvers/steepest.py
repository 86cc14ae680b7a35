"""Steepest descent, with a fixed step or a line search."""

import numpy as np

from ranvier.solvers.line_search import exact_search, loose_search
from ranvier.solvers.monitor import Monitor
from ranvier.solvers.objective import Objective
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import Recipe

SEARCHES = {"fixed": None, "exact": exact_search, "loose": loose_search}


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    objective, progress, search = (
        Objective(problem, recipe.alpha),
        monitor.progress,
        SEARCHES[recipe.line_search],
    )
    free = progress.arrays["weights"][objective.free]
    value, gradient = objective(free)

    def along(step: float) -> float:
        return objective.value(free - step * gradient)

    while not progress.stopped:
        if (norm := float(np.linalg.norm(gradient))) <= recipe.tol:
            return monitor.finish(f"the gradient's norm fell to tol={recipe.tol:g}", value)
        # A search starts from twice the last step, so that steps can grow as well as shrink.
        step = (
            search(along, value, -(norm**2), progress.state.get("step", recipe.rate))
            if search
            else recipe.rate
        )
        if not step:
            return monitor.finish("no step downhill could be found", value)
        progress.state["step"] = 2 * step
        free = free - step * gradient
        value, gradient = objective(free)
        monitor.record(value, {"weights": objective.weights(free)})
    return None
