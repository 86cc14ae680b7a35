"""After each iteration: record the losses, keep the best weights, and decide whether to stop."""

import math
from collections.abc import Callable, Mapping, Sequence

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

NO_STEP = "no step downhill could be found"


class Monitor:
    def __init__(
        self, problem: Problem, recipe: Recipe, progress: Progress, watchers: Sequence[Watcher]
    ) -> None:
        self.problem, self.recipe, self.progress, self._watchers = problem, recipe, progress, watchers
        progress.solver, progress.judge = recipe.solver, recipe.judge
        progress.state["alpha"] = float(recipe.alpha)
        progress.arrays.setdefault("weights", problem.network.weights)
        if problem.validation:
            plan = problem.network.plan
            self._evaluate = Evaluator(plan, problem.validation.examples, problem.n_jobs)
            self._padded = aligned_zeros(plan.weight_size, plan.dtype)

    @property
    def is_watched(self) -> bool:
        return bool(self._watchers)

    def sure_iterations(self) -> int:
        """How many more will be run whatever their losses, with nobody looking on and no change of plan."""
        progress, recipe = self.progress, self.recipe
        if self._watchers or recipe.fade or recipe.schedule == "invscaling" or recipe.goal > -math.inf:
            return 1
        return int(max(min(recipe.max_iter - progress.iterations, recipe.patience - progress.stale + 1), 1))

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
        progress.rows_seen += self.problem.n_rows
        progress.losses.append(loss * self.problem.loss_unit)
        progress.lowest_loss = min(progress.lowest_loss, progress.losses[-1])
        weights = arrays["weights"] if candidate is None else candidate
        measure, stalled = self._judge(loss, weights)

        progress.stale = progress.stale + 1 if stalled else 0
        if progress.best is None or measure < progress.best or recipe.judge == "training_loss":
            progress.arrays["kept"], progress.kept_iteration = weights, len(progress.losses)
            progress.best = measure if progress.best is None else min(measure, progress.best)

        if progress.stopped:
            return True
        if loss <= recipe.goal:
            progress.stopped = "the loss reached its goal"
        elif progress.stale > recipe.patience and not schedules.slow_down(recipe, progress):
            what = recipe.judge.replace("_", " ")
            progress.stopped = f"the {what} did not improve for {progress.stale} iterations"
        elif progress.iterations >= recipe.max_iter:
            progress.stopped = f"it reached max_iter={recipe.max_iter}"
            progress.cut_short = recipe.schedule not in schedules.PLANNED
        if any([watcher(progress) for watcher in self._watchers]):  # noqa: C419 (each must be called)
            progress.stopped, progress.cut_short = "the callback asked to stop", False
        return bool(progress.stopped)

    def _judge(self, loss: float, weights: np.ndarray) -> tuple[float, bool]:
        """The measure that the stopping rule watches, lower being better, and whether it has stalled."""
        progress, recipe = self.progress, self.recipe
        validation_loss = self._validate(weights)
        measure, margin = loss, recipe.tol
        if recipe.judge == "validation_score":
            measure = -progress.validation_scores[-1]
        elif recipe.judge == "validation_loss":
            # On smooth problems the loss goes on falling usefully far below any fixed tolerance.
            measure, margin = validation_loss, recipe.tol * min(100 * validation_loss, 1)
        elif not recipe.stochastic:
            # Exact steps are judged by their relative gain. Under bayes the objective can also rise.
            last, progress.state["objective"] = progress.state.get("objective", math.inf), loss
            return loss, abs(last - loss) <= recipe.tol * loss
        return measure, progress.best is not None and measure > progress.best - margin

    def _validate(self, weights: np.ndarray) -> float:
        problem, progress = self.problem, self.progress
        if problem.validation is None:
            return math.nan
        problem.network.plan.pad(weights, self._padded)
        scores, losses = self._evaluate(self._padded, problem.validation.rows)
        loss = problem.validation.mean(losses)
        if not math.isfinite(loss):
            raise DivergenceError(self.recipe.divergence_message)
        progress.validation_losses.append(loss * problem.loss_unit)
        progress.validation_scores.append(problem.score(scores) if problem.score else -loss)
        return loss

    def finish(self, reason: str, loss: float, cut_short: bool = False) -> None:
        """The solver has a reason of its own to stop, at an objective of `loss`."""
        progress = self.progress
        if progress.stopped:
            return
        progress.stopped, progress.cut_short = reason, cut_short
        if not progress.iterations:  # It could not take a single step.
            self.record(loss, {"weights": progress.arrays["weights"]})
