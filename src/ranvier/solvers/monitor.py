"""After each iteration: record the losses, keep the best weights, and decide whether to stop."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from ranvier.engine.host import aligned_zeros
from ranvier.engine.runner import Evaluator
from ranvier.errors import DivergenceError
from ranvier.solvers import schedules
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import Recipe

# Called after each iteration. A true result stops training.
Watcher = Callable[[Progress], object]


class Monitor:
    def __init__(self, problem: Problem, recipe: Recipe, progress: Progress, watchers: list[Watcher]) -> None:
        self.problem, self.recipe, self.progress, self._watchers = problem, recipe, progress, watchers
        progress.solver, progress.judge = recipe.solver, recipe.judge
        progress.arrays.setdefault("weights", problem.network.weights)
        if problem.validation:
            plan = problem.network.plan
            self._evaluate = Evaluator(plan, problem.validation.examples, problem.n_jobs)
            self._padded = aligned_zeros(plan.weight_size, plan.dtype)

    def record(
        self, loss: float, arrays: Mapping[str, np.ndarray], candidate: np.ndarray | None = None
    ) -> bool:
        """Note an iteration that left the solver with `arrays`, and say whether training is over.

        `candidate` is the weights to judge, where they are not the solver's own.
        """
        progress, recipe = self.progress, self.recipe
        if not math.isfinite(loss):
            raise DivergenceError(recipe.divergence_message)
        progress.arrays.update(arrays)
        progress.iterations += 1
        progress.epochs += 1
        progress.rows_seen += self.problem.training.rows.size
        progress.losses.append(loss * self.problem.loss_unit)
        weights = arrays["weights"] if candidate is None else candidate
        measure, margin = self._judge(loss, weights)

        improved = progress.best is None or measure < progress.best
        progress.stale = (
            0 if progress.best is None or measure <= progress.best - margin else progress.stale + 1
        )
        if improved:
            progress.best = measure
        if improved or recipe.judge == "training_loss":
            progress.arrays["kept"], progress.kept_iteration = weights, len(progress.losses)

        if progress.stale > recipe.patience and not schedules.slow_down(recipe, progress):
            what = recipe.judge.replace("_", " ")
            progress.stopped = f"the {what} did not improve for {progress.stale} iterations"
        elif progress.iterations >= recipe.max_iter:
            progress.stopped = f"it reached max_iter={recipe.max_iter}"
            progress.cut_short = recipe.schedule not in schedules.PLANNED
        if any([watcher(progress) for watcher in self._watchers]):  # noqa: C419 (each must be called)
            progress.stopped, progress.cut_short = "the callback asked to stop", False
        return bool(progress.stopped)

    def _judge(self, loss: float, weights: np.ndarray) -> tuple[float, float]:
        """The measure that the stopping rule watches, and the least fall in it that counts."""
        problem, progress, recipe = self.problem, self.progress, self.recipe
        if problem.validation is None or problem.score is None:
            return loss, recipe.tol
        problem.network.plan.pad(weights, self._padded)
        scores, losses = self._evaluate(self._padded, problem.validation.rows)
        validation_loss = problem.validation.mean(losses)
        if not math.isfinite(validation_loss):
            raise DivergenceError(recipe.divergence_message)
        progress.validation_losses.append(validation_loss * problem.loss_unit)
        progress.validation_scores.append(problem.score(scores))
        if recipe.judge == "validation_loss":
            # On smooth problems the loss goes on falling usefully far below any fixed tolerance.
            return validation_loss, recipe.tol * min(100 * validation_loss, 1)
        return loss if recipe.judge == "training_loss" else -progress.validation_scores[-1], recipe.tol

    def finish(self, reason: str, cut_short: bool = False) -> None:
        """The solver has a reason of its own to stop."""
        if not self.progress.stopped:
            self.progress.stopped, self.progress.cut_short = reason, cut_short
