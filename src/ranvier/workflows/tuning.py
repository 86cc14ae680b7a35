"""Choosing settings on validation folds, and scoring the choice on rows that had no part in it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import joblib
import numpy as np

from ranvier.data.splits import first_of_each
from ranvier.engine.team import TEAM
from ranvier.errors import DataWarning, InputError
from ranvier.estimators import checks
from ranvier.estimators.workers import Workers
from ranvier.formats.output import PathLike
from ranvier.workflows.answered import Question
from ranvier.workflows.assessment import Single, assessment_of, score_held_out, score_on_test, survey_for
from ranvier.workflows.halving import halve, plan_rounds
from ranvier.workflows.journal import Journal
from ranvier.workflows.learner import Learner
from ranvier.workflows.results import Tuning
from ranvier.workflows.rows import Rows
from ranvier.workflows.scores import named_score
from ranvier.workflows.space import draw_candidates
from ranvier.workflows.splitting import FEWEST_ROWS, Splitting, rows_to_score
from ranvier.workflows.survey import Survey
from ranvier.workflows.trials import Bench

_NO_BEARING_ON_SCORES = ("n_jobs", "progress", "verbose", "callback")


@dataclass(frozen=True)
class Searching:
    """The fields are `ranvier.tune`'s parameters of the same names."""

    space: Any = None
    n_candidates: int = 50
    cv: Any = None
    test_size: float | None = None
    scoring: str | None = None
    seed: int = 0
    refit: bool = True
    checkpoint: PathLike | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        checks.COUNT.require(n_candidates=self.n_candidates)
        Splitting(test_size=self.test_size)  # for its check
        if self.resume and self.checkpoint is None:
            raise InputError("`resume` needs the `checkpoint` of the search to go on with.")


def search(
    learner: Learner,
    rows: Rows,
    test: Rows | None,
    terms: Searching,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Tuning:
    """Without `test`, some of the `rows` are set aside for the score before anything is chosen."""
    survey, question = survey_for(learner, rows), learner.question(rows)
    scoring = named_score(question, terms.scoring or _usual_scoring(learner.estimator, question))
    candidates = draw_candidates(learner.estimator, terms.space, terms.n_candidates, terms.seed)
    held = (
        np.zeros(len(rows), bool) if test else rows_to_score(rows, survey.units, terms.seed, terms.test_size)
    )
    if not test and not held.any():
        raise InputError(
            f"A search needs rows to set aside for its score, and these {len(rows):,} leave none. "
            f"It takes at least {FEWEST_ROWS} distinct rows."
        )
    training = rows.where(~held)
    folds = Splitting(terms.cv, seed=terms.seed, usual_folds=5).folds(
        training, first_of_each(survey.units[~held])
    )
    bench = Bench(training, [learner], question, folds)
    rounds = plan_rounds(bench, candidates, all_folds=terms.cv is not None)
    fingerprint = (
        "" if terms.checkpoint is None else _fingerprint(survey, held, bench, [candidates, rounds, scoring])
    )
    journal = Journal(terms.checkpoint, terms.resume, fingerprint)
    n_resumed = len(journal.attempts)
    with Workers(bench, n_jobs, progress, bench.task_size) as workers:
        records = halve(bench, candidates, rounds, scoring, journal, workers)

    chosen = candidates[records[0]["number"]]
    winner = learner.with_parameters(**chosen)
    report, single, refitted = _score_and_refit(winner, survey, test or held, terms, n_jobs)
    for error in dict.fromkeys(record["error"] for record in records if record["error"]):
        n_failed = sum(record["error"] == error for record in records)
        report["cautions"].append(f"{n_failed:,} of the {len(records):,} candidates failed: {error}")
    assessment = assessment_of(report, single.card)
    tuning = Tuning(
        assessment,
        best_params=records[0]["params"],
        scoring=scoring,
        candidates=records,
        rounds=[budget._asdict() for budget in rounds],
        resumed_fits=n_resumed,
        seed=terms.seed,
    )
    tuning.predictions, tuning.best_params_ = assessment.predictions, chosen
    tuning.evidence, tuning.best_estimator_ = assessment.evidence, refitted
    return tuning


def _score_and_refit(
    winner: Learner, survey: Survey, scored: Rows | np.ndarray, terms: Searching, n_jobs: int | None
) -> tuple[dict[str, Any], Single, Any]:
    """`scored` is test rows, or a mask of the rows held out. The two fits run side by side."""

    def score() -> tuple[dict[str, Any], Single]:
        how: Any = score_on_test if isinstance(scored, Rows) else score_held_out
        single = how(winner, survey, scored, terms.seed)
        return single.card.full_report() | single.measurement, single

    if isinstance(scored, Rows) or not terms.refit:
        report, single = score()
        return report, single, single.estimator if terms.refit else None
    jobs: list[Callable[[], Any]] = [score, partial(winner.fit, survey.rows, whole=True)]
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        (report, single), whole = TEAM.map(lambda job: job(), jobs, n_jobs)
    is_alike = getattr(whole, "solver_", None) == getattr(single.estimator, "solver_", None)
    return report, single, whole if is_alike else single.refitted(winner, survey.rows)


def _usual_scoring(estimator: Any, question: Question) -> str:
    """One that changes smoothly, so that close candidates do not tie."""
    if question.has_classes:
        return "log_loss" if hasattr(estimator, "predict_proba") else "accuracy"
    if getattr(estimator, "loss", None) in ("absolute_error", "huber", "quantile"):
        return "mae"
    return "rmse" if len(question.targets) == 1 else "r2"


def _fingerprint(survey: Survey, held: np.ndarray, bench: Bench, plan: list[Any]) -> str:
    """The same for two searches exactly when one may go on where the other stopped."""
    rows, learner = survey.rows, bench.learners[0]
    settings = {
        name: value
        for name, value in learner.estimator.get_params().items()
        if name.rpartition("__")[2] not in _NO_BEARING_ON_SCORES and not hasattr(value, "get_params")
    }
    data = survey.raw.values if survey.raw else rows.X, bench.question.truth(rows), rows.weights
    kind = type(learner.estimator).__name__
    return joblib.hash([data, held, bench.folds, kind, settings, plan, bench.question])
