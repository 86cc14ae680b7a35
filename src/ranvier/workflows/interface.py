"""`assess`, `tune`, `compare` and the explanations, for any scikit-learn estimator on any table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from ranvier.errors import InputError
from ranvier.estimators import checks
from ranvier.formats.output import PathLike
from ranvier.workflows.answered import Question
from ranvier.workflows.assessment import assess_fitted, cross_validate
from ranvier.workflows.columns import input_columns
from ranvier.workflows.dependence import Grid
from ranvier.workflows.given import as_inputs, given_learner, given_rows
from ranvier.workflows.importance import Shuffler, rank_columns
from ranvier.workflows.results import Assessment, Comparison, Dependence, Importance, Tuning
from ranvier.workflows.splitting import Splitting
from ranvier.workflows.trials import quietly
from ranvier.workflows.tuning import Searching, search


def assess(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    n_repeats: int = 1,
    test_size: float | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    importance: bool = True,
    dependence: str | int | Sequence[str | int] = (),
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Assessment:
    """How well `estimator` does on rows that it did not learn from, by ten-fold cross-validation.

    `X` has a row for each of `y`, which is (rows,), (rows, targets) or the name of a column of `X`.
    `cv` is another number of folds, "loo", a scikit-learn splitter, or "prefit" to score a fitted
    estimator as it is. `test_size` asks for one hold-out instead. docs/assessment.md has the rest.

    >>> from ranvier import MLPClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> result = assess(MLPClassifier(4, alpha=0.1), X, X[:, 1] > 0)
    >>> result.scores["accuracy"] > 0.9, result.importance[0]["column"], result.predictions.height
    (True, 'x1', 200)
    """
    seed = _checked_seed(random_state, n_jobs)
    rows = given_rows(estimator, X, y, sample_weight, groups, time)
    dependence = [dependence] if isinstance(dependence, str | int) else dependence
    if isinstance(cv, str) and cv == "prefit":
        if n_repeats != 1 or test_size is not None or time is not None:
            raise InputError("cv='prefit' scores all rows once, so leave out n_repeats, test_size and time.")
        check_is_fitted(estimator)
        return assess_fitted(estimator, rows, importance, dependence, seed)
    learner = given_learner(estimator, rows, seed, n_jobs)
    splitting = Splitting(cv, n_repeats, test_size, seed)
    return cross_validate(learner, rows, splitting, importance, dependence, n_jobs, progress)


def tune(
    estimator: Any,
    X: Any,
    y: Any,
    param_distributions: Any = None,
    *,
    n_candidates: int = 50,
    cv: Any = None,
    test_size: float | None = None,
    scoring: str | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    refit: bool = True,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Tuning:
    """Search for settings by successive halving, score the winner on untouched rows, and refit it to all.

    `param_distributions` maps parameters to lists or SciPy distributions. By default it is an MLP's
    topology, learning rate, decay and dropout. The data is given as to `assess`.

    >>> from ranvier import MLPRegressor
    >>> x = np.linspace(-2, 2, 100)[:, None]
    >>> result = tune(MLPRegressor(alpha=0.01), x, x[:, 0] ** 2, {"hidden_layer_sizes": [(), (8,)]})
    >>> result.best_params_, result.best_estimator_.predict(x).shape
    ({'hidden_layer_sizes': (8,)}, (100,))
    """
    seed = _checked_seed(random_state, n_jobs)
    terms = Searching(
        param_distributions, n_candidates, cv, test_size, scoring, seed, refit, checkpoint, resume
    )
    rows = given_rows(estimator, X, y, sample_weight, groups, time)
    return search(given_learner(estimator, rows, seed, n_jobs), rows, None, terms, n_jobs, progress)


def compare(
    estimators: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    n_repeats: int = 1,
    test_size: float | None = None,
    scoring: str | None = None,
    baselines: bool = True,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Comparison:
    """One estimator, or a list or dict of them, beside six classical learners on the same folds.

    Each is measured against the first. The data and the folds are given as to `assess`.

    >>> from ranvier import MLPRegressor
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> network = MLPRegressor(hidden_layer_sizes=4, alpha=0.1)
    >>> "linear" in compare(network, X, X @ [1, 2], cv=3).simpler_as_good
    True
    """
    from ranvier.workflows.comparison import compare_learners

    seed = _checked_seed(random_state, n_jobs)
    named = _by_name(estimators)
    rows = given_rows(next(iter(named.values()), None), X, y, sample_weight, groups, time)
    if len(set(map(is_classifier, named.values()))) > 1:
        raise InputError("The estimators must be all classifiers or all regressors.")
    learners = {name: given_learner(estimator, rows, seed, n_jobs) for name, estimator in named.items()}
    splitting = Splitting(cv, n_repeats, test_size, seed)
    return compare_learners(learners, rows, splitting, scoring, baselines, n_jobs, progress)


def permutation_importance(
    estimator: Any, X: Any, y: Any, *, n_repeats: int = 5, sample_weight: Any = None, random_state: Any = 0
) -> Importance:
    """How much a fitted estimator's loss rises when each original column of `X` is shuffled.

    Give rows that it was not trained on. `importance` has an entry for each column, from the highest.

    >>> from ranvier import MLPRegressor
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> fitted = MLPRegressor(hidden_layer_sizes=(), random_state=0).fit(X[:100], X[:100, 2])
    >>> permutation_importance(fitted, X[100:], X[100:, 2]).importance[0]["column"]
    'x2'
    """
    checks.COUNT.require(n_repeats=n_repeats)
    random = np.random.default_rng(_checked_seed(random_state))
    rows = given_rows(estimator, X, y, sample_weight)
    _require_columns(estimator, rows.X)
    question = Question.of_fitted(estimator, rows)
    shuffler = Shuffler(estimator, question, rows, rows, n_repeats, random)
    with quietly():
        ranked = rank_columns([{name: shuffler.rise([name]) for name in shuffler.places}])
    return Importance(importance=ranked, importance_measure=shuffler.measure)


def partial_dependence(estimator: Any, X: Any, column: str | int, *, grid_resolution: int = 20) -> Dependence:
    """A fitted estimator's mean answer over the rows of `X`, with `column` set to each of `grid_values`.

    `column` is a name, or a position from 0. `average` has a list for each class or target.

    >>> from ranvier import MLPRegressor
    >>> X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> fitted = MLPRegressor.from_weights([[[3], [2]]], [[0]])
    >>> partial_dependence(fitted, X, 0).average
    {'y': [1.0, 4.0]}
    """
    checks.COUNT.require(grid_resolution=grid_resolution)
    X = as_inputs(X)
    grid = Grid.of(X, _require_columns(estimator, X), column, grid_resolution)
    question = Question.of_estimator(estimator, X)
    return Dependence(grid.report(question, grid.curve(estimator, question, X)))


def _checked_seed(random_state: Any, n_jobs: int | None = None) -> int:
    checks.SEED.require(random_state=random_state)
    checks.JOBS.require(n_jobs=n_jobs)
    return checks.draw_seed(random_state)


def _require_columns(estimator: Any, X: Any) -> dict[str, list[int]]:
    check_is_fitted(estimator)
    if not (columns := input_columns(estimator, X)):
        raise InputError(f"An explanation needs rows and columns, but X has shape {X.shape}.")
    return columns


def _by_name(estimators: Any) -> dict[str, Any]:
    if isinstance(estimators, dict):
        return {str(name): estimator for name, estimator in estimators.items()}
    listed = list(estimators) if isinstance(estimators, list | tuple) else [estimators]
    kinds = [type(estimator).__name__ for estimator in listed]
    return {
        kind if kinds.count(kind) == 1 else f"{kind} {number}": estimator
        for number, (kind, estimator) in enumerate(zip(kinds, listed, strict=True), 1)
    }
