"""The steps of pruning an estimator: split the rows, search, relearn on all, and keep the record."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from ranvier.data.schema import list_some
from ranvier.data.splits import hold_out, quantile_bins
from ranvier.data.targets import distinct_labels
from ranvier.errors import DataWarning, InputError
from ranvier.estimators import checks
from ranvier.estimators.base import ModelEstimator
from ranvier.estimators.convnet.estimator import ConvNetClassifier
from ranvier.estimators.dataset import Dataset
from ranvier.estimators.nnet import Nnet
from ranvier.estimators.trainer import Trainer
from ranvier.model import Predictor
from ranvier.pruning.cuts import Cutting
from ranvier.pruning.search import Goal, Search
from ranvier.solvers import solve
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.pruning_path import Method, Pruning, Step
from ranvier.solvers.recipe import Recipe
from ranvier.workflows.pruning.distilling import Student
from ranvier.workflows.pruning.subjects import ForImages, FromR, Plain, Subject

if TYPE_CHECKING:
    from ranvier.workflows.rows import Rows

_RULES = {
    "method": checks.NONE | checks.one_of(get_args(Method)),
    "remove": checks.one_of(["weights", "units"]),
    "n_weights": checks.NONE | checks.COUNT | checks.number("between 0 and 1", lambda value: 0 < value < 1),
    "tolerance": checks.NONE | checks.NOT_NEGATIVE,
    "hidden_layer_sizes": checks.NONE | checks.per_layer(checks.COUNT),
    "random_state": checks.SEED,
    "n_jobs": checks.JOBS,
}
_VALIDATION_SHARE, _MOST_VALIDATION_ROWS = 0.2, 10_000
_FEWEST_VALIDATION_ROWS = 4
_LAST_RELEARNING = 3  # times as long as the others


def prune(
    model: Any,
    X: Any,
    y: Any,
    method: Method | None = None,
    *,
    remove: str = "weights",
    n_weights: float | None = None,
    tolerance: float | None = None,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    hidden_layer_sizes: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """A new, smaller estimator that does as well as the fitted `model`, which is left as it is.

    `X` (rows, columns) and `y` (rows,) are the rows to relearn from, usually those it was trained on.
    `method` is "obs" (the default for tables), "obd" (for images) or "magnitude", and `remove` is
    "weights" or "units". Pruning goes on while the score on `X_val`, or on a split of `X`, is within
    one standard error of the best; or down to `n_weights`, a count or a share; or until the score has
    fallen by `tolerance`. An Auto model or an ensemble is first distilled into one network of
    `hidden_layer_sizes`. docs/pruning.md has the rest.

    >>> from ranvier import MLPRegressor
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> y = abs(X[:, 1]) + X[:, 3]
    >>> small = prune(MLPRegressor(hidden_layer_sizes=10, random_state=0).fit(X, y), X, y, tolerance=0.01)
    >>> small.n_weights_ < 15, small.unused_columns_
    (True, ['x0', 'x2', 'x4'])
    """
    given = locals()
    for name, rule in _RULES.items():
        rule.require(**{name: given[name]})
    if (X_val is None) != (y_val is None):
        raise InputError("X_val and y_val must be given together.")
    seed = checks.draw_seed(random_state)
    subject = _subject_for(require_prunable(model), hidden_layer_sizes, seed, n_jobs)
    if isinstance(subject, ForImages) and method == "obs":
        raise InputError("obs takes networks for tables. For images, use obd.")
    method = method or ("obd" if isinstance(subject, ForImages) else "obs")
    if n_weights is not None and not isinstance(n_weights, Integral):
        n_weights = max(int(n_weights * subject.model.n_weights), 1)

    data, refit = subject.read(X, y, sample_weight, groups), X_val is None
    training, validation = _split(subject, data, seed) if refit else (data, subject.read(X_val, y_val))
    judge = subject.judge(validation, training)
    with _showing_steps(progress) as watcher:
        problem = subject.start(training, seed, refit)
        recipe_for = subject.relearning(problem, judge, seed)
        recipe = recipe_for(problem)
        cutting = Cutting(method, remove == "units", _penalty(problem, recipe))
        goal = Goal(subject.model.network, None if n_weights is None else int(n_weights), tolerance)
        kept, path, chosen = Search(problem, recipe, judge, cutting, seed).run(goal, watcher)
        _check_size(kept.network.n_live, model.n_weights_, goal)

        record = Progress(seed, getattr(model, "solver_", "") or recipe.solver)
        if not chosen and not isinstance(subject, Student):  # Nothing could go, so nothing changes.
            kept = kept._replace(network=subject.model.network)
        elif refit:
            whole = kept.problem(subject.problem(data))
            recipe = recipe_for(whole)
            network = solve(whole, replace(recipe, max_iter=recipe.max_iter * _LAST_RELEARNING), record)
            kept, record.arrays = kept._replace(network=network), {}
    teacher = subject.teacher(validation, judge)
    record.pruning = Pruning(method, judge.measure, path, chosen, len(validation.y), refit, **teacher)
    record.stopped, record.cut_short = "pruning ended", False
    return subject.result(kept.network, kept.inputs, record)


def require_prunable(model: Any) -> Any:
    if not isinstance(model, ModelEstimator) or not isinstance(model.model_, Predictor):
        raise InputError(f"prune takes one of Ranvier's feed-forward models; got a {type(model).__name__}.")
    model.model_.require_feed_forward("prune")
    return model


def prune_rows(model: Any, rows: "Rows", validation: "Rows | None", **settings: Any) -> Any:
    """`prune`, for rows from files, whose classes are text."""

    def targets(rows: "Rows") -> Any:
        if not rows.labels:
            return rows.y.to_numpy() if rows.y.width == 1 else rows.y
        classes = {str(label): label for label in model.classes_.tolist()}
        if unknown := [label for label in rows.labels if label not in classes]:
            raise InputError(
                f"The model has no class {list_some(unknown)}, only {list_some(list(classes), 12)}."
            )
        return np.array([classes[label] for label in rows.labels], model.classes_.dtype)[rows.strata]

    if validation:
        settings |= {"X_val": validation.X, "y_val": targets(validation)}
    return prune(
        model, rows.X, targets(rows), sample_weight=rows.weights, groups=rows.inner_groups, **settings
    )


def _subject_for(model: Any, sizes: Any, seed: int, n_jobs: int | None) -> Subject:
    n_jobs = n_jobs or model.n_jobs
    for kind, subject in ((Trainer, Plain), (Nnet, FromR), (ConvNetClassifier, ForImages)):
        if isinstance(model, kind):
            if sizes is not None:
                raise InputError(
                    "hidden_layer_sizes is only for a model that is distilled, such as an Auto one."
                )
            return subject(model, n_jobs)
    return Student(model, sizes, seed, n_jobs)


def _split(subject: Subject, data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    n_rows = len(data.y)
    if isinstance(subject, ForImages) and data.groups is None:
        units = np.arange(n_rows)
    else:
        units = data.units(subject.raw(data))
    strata = distinct_labels(data.y)[1] if data.y.ndim == 1 else quantile_bins(np.nan_to_num(data.y[:, 0]), 4)
    share = min(_VALIDATION_SHARE, _MOST_VALIDATION_ROWS / n_rows)
    held = hold_out(units, strata, share, np.random.default_rng(seed))
    if held.sum() < _FEWEST_VALIDATION_ROWS:
        raise InputError(
            f"These {n_rows:,} rows have too few distinct ones to set some aside. Give `X_val`, "
            "which may be the training rows themselves if they are all the cases there are."
        )
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))


def _check_size(found: int, before: int, goal: Goal) -> None:
    if goal.n_weights is None and found > before:
        raise InputError(
            f"This model has {before:,} weights, and the smallest network that learned its answers has "
            f"{found:,}. Keep it as it is, or give `n_weights`."
        )
    if goal.n_weights and goal.tolerance is None and found > goal.n_weights:
        warnings.warn(
            f"{found:,} weights are left, not {goal.n_weights:,}, because each layer must keep a unit.",
            DataWarning,
            stacklevel=3,
        )


def _penalty(problem: Problem, recipe: Recipe) -> float:
    """Against the loss summed over all rows. A stochastic solver pays it at each step."""
    steps = problem.n_rows / min(recipe.batch_size, problem.n_rows) if recipe.stochastic else 1
    return recipe.alpha / problem.weight_unit * steps


@contextmanager
def _showing_steps(shown: bool) -> Iterator[Callable[[Step], object]]:
    if not shown:
        yield lambda step: None
        return
    from rich.console import Console

    with Console(stderr=True).status("Preparing the network") as status:
        yield lambda step: status.update(f"Pruning: {step.n_weights:,} weights score {step.score:.4f}")
