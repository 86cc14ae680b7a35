"""Scoring a learner on rows that it did not learn from."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ranvier.data.raw import summarise
from ranvier.data.scaling import Summary
from ranvier.data.wild_values import without_wild_values
from ranvier.errors import DataWarning, InputError
from ranvier.estimators.base import ModelEstimator
from ranvier.estimators.tiling import TilingClassifier
from ranvier.estimators.workers import Workers
from ranvier.workflows import cautions
from ranvier.workflows.answered import Question, answer
from ranvier.workflows.columns import input_columns, used_columns
from ranvier.workflows.dependence import Grid
from ranvier.workflows.learner import Learner
from ranvier.workflows.results import Assessment
from ranvier.workflows.rows import Rows
from ranvier.workflows.scorecard import Scorecard
from ranvier.workflows.splitting import Fold, Splitting, rows_to_score
from ranvier.workflows.survey import Survey
from ranvier.workflows.trials import Bench, Explaining, Failure, Trial, examine, quietly, run_fold, sample_of

if TYPE_CHECKING:
    from ranvier.formats.checkpoint import Checkpoint

_GRID_VALUES = 20
_MOST_JACKKNIFED_ROWS = 10_000
_TRAINING_ROWS_SCORED = 10_000


class Single(NamedTuple):
    """One fit, and its scores."""

    card: Scorecard
    measurement: dict[str, Any]  # where the scores come from
    estimator: Any
    is_whole: bool  # It was fitted to all rows, and need not be again.

    def assessment(self) -> Assessment:
        """For pictures, without `predictions`. On many rows the intervals would be slow, and narrow."""
        card = self.card
        is_held_out = self.measurement["measured_on"] != "training"
        in_full = is_held_out and card.scored_rows.size <= _MOST_JACKKNIFED_ROWS
        assessment = Assessment((card.full_report() if in_full else card.report()) | self.measurement)
        assessment.evidence = card.evidence()
        return assessment

    def refitted(self, learner: Learner, rows: Rows, checkpoint: "Checkpoint | None" = None) -> Any:
        """An estimator of the kind scored, fitted to all `rows`."""
        if self.is_whole:
            return self.estimator
        # With more rows, the automatic choice could be another kind of model than the one scored.
        if getattr(self.estimator, "solver", None) == "auto" and isinstance(self.estimator, ModelEstimator):
            learner = learner.with_parameters(solver=self.estimator.solver_)
        return learner.fit(rows, checkpoint, whole=True)


def survey_for(learner: Learner, rows: Rows) -> Survey:
    survey, network = Survey.of(rows, learner.schema), learner.estimator
    if not (survey.raw and isinstance(network, ModelEstimator) and len(rows.X.shape) == 2):
        return survey
    if (member := getattr(network, "estimator", None)) is not None:  # of an ensemble
        network = member
    if getattr(network, "scale", not isinstance(network, TilingClassifier)):
        # For its warnings, which fits to parts of the table do not give.
        without_wild_values(
            survey.raw, learner.question(rows).truth(rows), getattr(network, "loss", "squared_error")
        )
    return survey


def assess_once(
    learner: Learner, rows: Rows, test: Rows | None, seed: int, checkpoint: "Checkpoint | None" = None
) -> Single:
    """Score on `test`, else on a hold-out, else for want of rows on the training rows themselves."""
    if test:
        return score_on_test(learner, Survey.of(rows, learner.schema), test, seed, checkpoint)
    survey = survey_for(learner, rows)
    if (held := rows_to_score(rows, survey.units, seed)).any():
        return score_held_out(learner, survey, held, seed, checkpoint)
    estimator, question = learner.fit(rows, checkpoint, whole=True), learner.question(rows)
    trial = examine(estimator, question, rows, rows, Explaining(importance=False))
    measurement = {
        "measured_on": "training",
        "scored_rows": len(rows),
        "training_rows": len(rows),
        "cautions": [],
    }
    return Single(_of_all_rows(question, rows, survey.units, trial), measurement, estimator, True)


def score_held_out(
    learner: Learner, survey: Survey, held: np.ndarray, seed: int, checkpoint: "Checkpoint | None" = None
) -> Single:
    rows, folds = survey.rows, [Fold(np.flatnonzero(held))]
    training, question = rows.where(~held), learner.question(rows)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # They would be the split's doing.
        estimator = learner.fit(training, checkpoint)
        seen = sample_of(training, _TRAINING_ROWS_SCORED, seed)
        trial = examine(estimator, question, rows.where(held), training, Explaining(seed=seed), seen)
    measurement = {"measured_on": "holdout"} | cautions.about_folds(survey, folds)
    return Single(Scorecard(question, rows, survey.units, folds, {0: trial}), measurement, estimator, False)


def score_on_test(
    learner: Learner, survey: Survey, test: Rows, seed: int, checkpoint: "Checkpoint | None" = None
) -> Single:
    rows, question = survey.rows, learner.question(survey.rows).including(test)
    estimator = learner.fit(rows, checkpoint, whole=True)
    seen = sample_of(rows, _TRAINING_ROWS_SCORED, seed)
    trial = _examine_new(estimator, question, test, rows, Explaining(seed=seed), seen)
    card = _of_all_rows(question, test, Survey.of(test, learner.schema).units, trial)
    return Single(card, {"measured_on": "test"} | cautions.about_test(survey, test), estimator, True)


def cross_validate(
    learner: Learner,
    rows: Rows,
    splitting: Splitting,
    importance: bool = True,
    dependence: Sequence[str | int] = (),
    n_jobs: int | None = None,
    progress: bool = False,
) -> Assessment:
    """Fit and score on each fold. `dependence` is the columns to give partial dependence for."""
    survey = survey_for(learner, rows)
    columns = used_columns(learner.schema, rows.X) if dependence else {}
    explaining = Explaining(importance, _grids(rows, columns, dependence), splitting.seed)
    folds, singly = splitting.folds(rows, survey.units), splitting.method == "leave_one_out"
    bench = Bench(rows, [learner], learner.question(rows), folds, explaining, singly)
    with quietly(), Workers(bench, n_jobs, progress, bench.task_size) as workers:
        outcomes = list(workers.map(run_fold, [(0, at) for at in range(len(folds))]))
    if not (card := pool_folds(bench, survey, outcomes)).trials:
        raise InputError(outcomes[0].cause)  # type: ignore[union-attr]
    measurement: dict[str, Any] = describe_folds(survey, splitting, folds) | {
        "scored_rows": np.unique(card.scored_rows).size
    }
    report = card.full_report(explaining.grids) | measurement | describe_outcomes(card, outcomes)
    report["cautions"].extend(cautions_about(outcomes))
    return assessment_of(report, card)


def assess_fitted(
    estimator: Any, rows: Rows, importance: bool = True, dependence: Sequence[str | int] = (), seed: int = 0
) -> Assessment:
    """Score a model that is trained already. The baseline has only the scored rows to learn from."""
    question = Question.of_fitted(estimator, rows)
    explaining = Explaining(importance, _grids(rows, input_columns(estimator, rows.X), dependence), seed)
    encoder = estimator.model_.encoder if isinstance(estimator, ModelEstimator) else None
    trial = _examine_new(estimator, question, rows, rows, explaining)
    survey = Survey.of(rows, getattr(encoder, "schema", None))
    card = _of_all_rows(question, rows, survey.units, trial)
    classes = list(map(str, np.asarray(estimator.classes_).tolist())) if rows.labels else []
    measurement: dict[str, Any] = cautions.about_fitted(survey, classes) | {"measured_on": "test"}
    if _was_trained_on(encoder, survey):
        measurement["measured_on"] = "training"
        measurement["cautions"].append(
            "These rows have just the means and ranges of the model's training rows."
        )
    return assessment_of(card.full_report(explaining.grids) | measurement, card)


def pool_folds(bench: Bench, survey: Survey, outcomes: Sequence[Trial | Failure]) -> Scorecard:
    trials = {at: outcome for at, outcome in enumerate(outcomes) if isinstance(outcome, Trial)}
    return Scorecard(bench.question, bench.rows, survey.units, bench.folds, trials, bench.singly)


def describe_folds(survey: Survey, splitting: Splitting, folds: list[Fold]) -> dict[str, Any]:
    counts = {
        "n_folds": len(folds),
        "n_repeats": max(fold.repeat for fold in folds) + 1,
        "seed": splitting.seed,
    }
    return {"measured_on": splitting.method} | counts | cautions.about_folds(survey, folds, splitting.is_ours)


def describe_outcomes(card: Scorecard, outcomes: Sequence[Trial | Failure]) -> dict[str, Any]:
    """`folds`, each with its `scores` or else its `error`, and the mean `fit_time`."""
    folds = [
        {"repeat": fold.repeat, "scored_rows": fold.scored.size, "training_rows": card.n_training(fold)}
        | (
            {"scores": None, "fit_time": None, "error": outcome.cause}
            if isinstance(outcome, Failure)
            else {"scores": outcome.scores, "fit_time": outcome.fit_time, "error": None}
        )
        for fold, outcome in zip(card.folds, outcomes, strict=True)
    ]
    times = [trial.fit_time or 0 for trial in card.trials.values()]
    return {"folds": folds, "fit_time": float(np.mean(times)) if times else None}


def cautions_about(outcomes: Sequence[Trial | Failure]) -> list[str]:
    failed: dict[str, list[str]] = {}
    for number, outcome in enumerate(outcomes, 1):
        if isinstance(outcome, Failure):
            failed.setdefault(outcome.cause, []).append(str(number))
    found = [
        f"Fold {', '.join(numbers)} of {len(outcomes):,} failed, and is left out of the scores: {cause}"
        for cause, numbers in failed.items()
    ]
    if short := sum(isinstance(outcome, Trial) and outcome.cut_short for outcome in outcomes):
        found.append(
            f"{short:,} of the {len(outcomes):,} fits reached the most iterations allowed before converging."
        )
    return found


def assessment_of(report: dict[str, Any], card: Scorecard) -> Assessment:
    assessment = Assessment(report, task=card.question.task)
    assessment.predictions, assessment.evidence = card.predictions(), card.evidence()
    return assessment


def _grids(rows: Rows, columns: dict[str, list[int]], wanted: Sequence[str | int]) -> tuple[Grid, ...]:
    return tuple(Grid.of(rows.X, columns, column, _GRID_VALUES) for column in wanted)


def _examine_new(
    estimator: Any,
    question: Question,
    new: Rows,
    known: Rows,
    explaining: Explaining,
    seen: Rows | None = None,
) -> Trial:
    """`examine` rows from another table, whose surprises deserve a warning, but only one."""
    scored = answer(estimator, question, new)
    with quietly():
        return examine(estimator, question, new, known, explaining, seen, scored)


def _of_all_rows(question: Question, rows: Rows, units: np.ndarray, trial: Trial) -> Scorecard:
    return Scorecard(question, rows, units, [Fold(np.arange(len(rows)))], {0: trial})


def _was_trained_on(encoder: Any, survey: Survey) -> bool:
    if (
        survey.raw is None
        or not hasattr(encoder, "scaling")
        or encoder.scaling.centre.size != survey.raw.n_fields
    ):
        return False
    then = encoder.scaling.summary
    now = summarise(survey.raw, survey.rows.weights, Summary.empty(survey.raw.n_fields))
    # A designed experiment repeats its few settings, so only columns with uneven means are evidence.
    used = np.unique(encoder.origins.field)  # Those that pruning cut off are not read.
    uneven = ~np.isclose(then.mean, (then.low + then.high) / 2)[used]
    pairs = (then.mean, now.mean), (then.low, now.low), (then.high, now.high)
    return bool(uneven.any()) and all(
        np.allclose(old[used], new[used], rtol=1e-9, atol=0) for old, new in pairs
    )
