"""Limited-memory BFGS, through SciPy."""

from typing import Any

from ranvier.solvers.monitor import Monitor
from ranvier.solvers.objective import Objective, serial_blas
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import Recipe

# SciPy's memory of past steps cannot be saved. So it starts afresh after this many iterations, always,
# and a run resumed from such a point equals an unbroken one.
_LEG = 250


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    from scipy.optimize import minimize

    progress, objective = monitor.progress, Objective(problem, recipe.alpha)
    objective.evaluations = progress.steps

    def record(intermediate_result: Any) -> None:
        progress.resumable, progress.steps = (progress.iterations + 1) % _LEG == 0, objective.evaluations
        if (
            monitor.record(intermediate_result.fun, {"weights": intermediate_result.x.copy()})
            or progress.resumable
        ):
            raise StopIteration

    while not progress.stopped:
        before = progress.iterations
        options = {"maxiter": _LEG + 1, "maxfun": recipe.max_fun - objective.evaluations, "gtol": recipe.tol}
        with serial_blas():
            result = minimize(
                objective,
                progress.arrays["weights"],
                jac=True,
                method="L-BFGS-B",
                callback=record,
                options=options,
            )
        if not progress.iterations:
            monitor.record(result.fun, {"weights": result.x})
        if objective.evaluations >= recipe.max_fun:
            monitor.finish(f"it reached max_fun={recipe.max_fun}", cut_short=True)
        elif progress.iterations - before < _LEG:
            monitor.finish("it converged" if result.success else "no step downhill could be found")
