"""Limited-memory BFGS, through SciPy."""

from typing import Any

from ranvier.solvers.monitor import NO_STEP, Monitor
from ranvier.solvers.objective import Objective
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import Recipe

# SciPy's memory of past steps cannot be saved. So it starts afresh after this many iterations, always,
# and a run resumed from such a point equals an unbroken one.
_LEG = 250


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    from scipy.optimize import minimize

    progress, objective = monitor.progress, Objective(problem, recipe.alpha)
    objective.evaluations = int(progress.state.get("evaluations", 0))

    def record(intermediate_result: Any) -> None:
        progress.resumable = (progress.iterations + 1) % _LEG == 0
        progress.state["evaluations"] = objective.evaluations
        weights = objective.weights(intermediate_result.x)
        if monitor.record(intermediate_result.fun, {"weights": weights}) or progress.resumable:
            raise StopIteration

    while not progress.stopped:
        progress.resumable = False
        options = {"maxiter": _LEG + 1, "maxfun": recipe.max_fun - objective.evaluations, "gtol": recipe.tol}
        start = progress.arrays["weights"][objective.free]
        result = minimize(objective, start, jac=True, method="L-BFGS-B", callback=record, options=options)
        if objective.evaluations >= recipe.max_fun:
            monitor.finish(f"it reached max_fun={recipe.max_fun}", result.fun, cut_short=True)
        elif not progress.resumable:
            monitor.finish("it converged" if result.success else NO_STEP, result.fun)
