"""The answers that a picture of quality shows: an assessment's, or a fitted model's for given rows."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ranvier.data.reading.options import count
from ranvier.data.schema import list_some
from ranvier.errors import InputError
from ranvier.estimators.base import ModelEstimator
from ranvier.workflows.answered import COVERAGE, Answered, Evidence, Question, answer, interval_ends
from ranvier.workflows.given import given_rows
from ranvier.workflows.results import Assessment
from ranvier.workflows.rows import Rows


def evidence_of(source: Any, X: Any, y: Any, coverage: float | None = None) -> tuple[Evidence, str]:
    """With a few words on which rows it comes from. Intervals are worked out only for a `coverage`."""
    if isinstance(source, Assessment):
        if X is not None or y is not None:
            raise InputError("An assessment holds its own held-out answers, so leave out X and y.")
        if coverage not in (None, COVERAGE):
            raise InputError(f"An assessment keeps only its intervals for a coverage of {COVERAGE}.")
        kind = source["measured_on"] if source["measured_on"] in ("training", "test") else "held-out"
        repeats = source.get("n_repeats", 1)
        where = count(source["scored_rows"], f"{kind} row") + f", {repeats:,} times over" * (repeats > 1)
        return source.evidence, where
    if isinstance(source, dict) or X is None or y is None:
        raise InputError(
            "Give the result of `assess` or `tune`, or a fitted estimator with X and y that it was not "
            "trained on."
        )
    question, rows = labelled(source, X, y)
    answered = answer(source, question, rows)
    bounds = interval_ends(source, rows.X, answered.values, coverage) if coverage else None
    return Evidence(question, answered, np.asarray(rows.positions), bounds), count(len(rows), "row")


def labelled(estimator: Any, X: Any, y: Any) -> tuple[Question, Rows]:
    rows = given_rows(estimator, X, y)
    check_is_fitted(estimator)
    return Question.of_fitted(estimator, rows), rows


def positive_of(estimator: Any) -> int:
    """The place of the class that a fitted estimator of two classes detects."""
    return getattr(estimator.model_.decoder, "positive", 1) if isinstance(estimator, ModelEstimator) else 1


def place_of(wanted: Any, names: tuple[str, ...], usual: int = 0) -> int:
    """Of the class or target that the user names."""
    if wanted is None:
        return usual
    if str(wanted) not in names:
        raise InputError(f"The model has no class or target {wanted!r}. It has {list_some(list(names), 12)}.")
    return names.index(str(wanted))


def require_probabilities(evidence: Evidence, what: str) -> None:
    if not evidence.question.has_classes or evidence.answered.values is None:
        raise InputError(f"{what} needs a classifier that gives probabilities.")


def detections(evidence: Evidence) -> dict[str, Answered]:
    """Each yes-or-no question that the answers hold, with the probability of yes as its `values`."""
    question, (truth, weights, values, chosen) = evidence.question, evidence.answered
    if question.flags:
        return {
            name: Answered(truth[:, at] == 1, weights, values[:, at], chosen[:, at]).take(
                ~np.isnan(truth[:, at])
            )
            for at, name in enumerate(question.targets)
        }
    places = range(len(question.labels)) if question.positive is None else [question.positive]
    return {question.labels[at]: Answered(truth == at, weights, values[:, at], chosen == at) for at in places}
