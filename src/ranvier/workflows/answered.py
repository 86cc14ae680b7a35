"""What any estimator answers for some rows, beside the truth, in one form for scoring."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special
from sklearn.base import is_classifier

from ranvier.data.sources import take_rows
from ranvier.data.targets import Classes, distinct_labels, target_names
from ranvier.errors import InputError
from ranvier.estimators.base import ModelEstimator
from ranvier.workflows.rows import Rows

COVERAGE = 0.9
_MOST_ERROR_BARS = 10_000  # Each row of a Bayesian fit costs the square of the number of weights.


@dataclass(frozen=True)
class Question:
    """What is predicted: one of `labels`, a yes or no for each of `targets` (`flags`), or numbers."""

    targets: tuple[str, ...]
    labels: tuple[str, ...] = ()
    flags: bool = False
    positive: int | None = None  # of two classes
    threshold: float = 0.5

    @classmethod
    def of_fitted(cls, estimator: Any, rows: Rows) -> "Question":
        targets = tuple(rows.y.columns)
        decoder = estimator.model_.decoder if isinstance(estimator, ModelEstimator) else None
        threshold = getattr(decoder, "threshold", 0.5)
        if not rows.labels:
            return cls(targets, flags=is_classifier(estimator), threshold=threshold)
        labels = _spelled(estimator.classes_)
        positive = getattr(decoder, "positive", 1) if len(labels) == 2 else None
        return cls(targets, labels, False, positive, threshold).including(rows)

    @classmethod
    def of_estimator(cls, estimator: Any, X: Any) -> "Question":
        """Where there are no targets to go by, but only some inputs."""
        require_estimator(estimator)
        shape = np.shape(estimator.predict(take_rows(X, np.arange(1))))
        names = estimator.model_.decoder.names if isinstance(estimator, ModelEstimator) else ()
        names = names or target_names(shape[1] if len(shape) > 1 else 1)
        if is_classifier(estimator) and len(shape) == 1:
            return cls(names, _spelled(estimator.classes_))
        return cls(names, flags=is_classifier(estimator))

    @property
    def has_classes(self) -> bool:
        return bool(self.labels) or self.flags

    @property
    def task(self) -> str:
        return "classification" if self.has_classes else "regression"

    def including(self, rows: Rows) -> "Question":
        """Classes that training never saw come last, and get a probability of zero."""
        return replace(self, labels=tuple(dict.fromkeys([*self.labels, *rows.labels])))

    def truth(self, rows: Rows) -> np.ndarray:
        """Class numbers (rows,), or else floats (rows, targets) with NaN for a blank."""
        return rows.places_in(self.labels) if self.labels else rows.y.cast(pl.Float64).to_numpy()


class Answered(NamedTuple):
    truth: np.ndarray
    weights: np.ndarray | None
    values: Any  # numbers or probabilities; None from a classifier that gives no probabilities
    chosen: Any  # class numbers or flags; None for numbers

    def take(self, rows: np.ndarray) -> "Answered":
        arrays: list[Any] = [None if array is None else array[rows] for array in self]
        return Answered(*arrays)

    @classmethod
    def join(cls, parts: Sequence["Answered"]) -> "Answered":
        arrays: list[Any] = [
            None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)
        ]
        return cls(*arrays)


class Evidence(NamedTuple):
    """All that a picture of a model's quality is drawn from."""

    question: Question
    answered: Answered
    rows: np.ndarray  # the place of each answer's row in the table as given
    bounds: np.ndarray | None  # see `interval_ends`


def require_estimator(estimator: Any) -> None:
    # The class is asked, since a wrapper may offer `predict` only once it is fitted.
    if not all(hasattr(type(estimator), name) for name in ("fit", "predict", "get_params")):
        is_class = isinstance(estimator, type)
        what = f"the class {estimator.__name__}" if is_class else f"a {type(estimator).__name__}"
        raise InputError(
            f"The first argument must be an estimator, such as MLPClassifier(), that can predict; got {what}."
        )


def interval_ends(estimator: Any, X: Any, values: np.ndarray, coverage: float = COVERAGE) -> Any:
    """Around the `values` estimated for `X`, (rows, targets, 2). None from a model that gives none."""
    model = estimator.model_ if isinstance(estimator, ModelEstimator) else None
    with suppress(InputError):  # It may keep too few errors for this coverage.
        if model and getattr(model, "intervals", None):
            return model.bounds(X, values, coverage)
    if model and getattr(model, "posterior", None) and len(values) <= _MOST_ERROR_BARS:
        reach = special.ndtri((1 + coverage) / 2) * model.deviations(X)
        return np.stack([values - reach, values + reach], axis=-1)
    return None


def answer(estimator: Any, question: Question, rows: Rows) -> Answered:
    return Answered(question.truth(rows), rows.weights, *estimate(estimator, question, rows.X))


def estimate(estimator: Any, question: Question, X: Any) -> tuple[Any, Any]:
    """The `values` and `chosen` of an `Answered`."""
    if isinstance(estimator, ModelEstimator):
        decoder = estimator.model_.decoder
        values = estimator.model_.estimate(X, estimator.n_jobs)
        chosen = decoder.choose(values) if isinstance(decoder, Classes) else None
    else:
        values, chosen = _ask(estimator, question, X)
    if values is not None and not np.isfinite(values).all():
        raise ValueError("its predictions are not all finite")
    if not question.labels:
        return values, chosen
    numbers = {label: number for number, label in enumerate(question.labels)}
    places = np.array([numbers[label] for label in _spelled(estimator.classes_)])
    if values is None:
        return None, places[chosen]
    probabilities = np.zeros((len(values), len(question.labels)))
    probabilities[:, places] = values
    return probabilities, places[chosen]


def _ask(estimator: Any, question: Question, X: Any) -> tuple[Any, Any]:
    predicted = np.asarray(estimator.predict(X))
    if not question.has_classes:
        return predicted.astype(float).reshape(len(predicted), -1), None
    values = estimator.predict_proba(X) if hasattr(estimator, "predict_proba") else None
    if isinstance(values, list):  # scikit-learn's other form for several labels
        pairs = zip(values, estimator.classes_, strict=True)
        values = np.column_stack([each @ (np.asarray(classes) == 1) for each, classes in pairs])
    if question.flags:
        return values, predicted
    if values is not None:  # In float32 they do not quite add up to 1.
        values = values / values.sum(axis=1, keepdims=True, dtype=float)
    distinct, codes = distinct_labels(predicted.ravel())
    known = np.asarray(estimator.classes_).tolist()
    return values, np.array([known.index(label) for label in distinct.tolist()])[codes]


def trivially(
    question: Question, answered: Answered, truth: np.ndarray, weights: np.ndarray | None
) -> Answered:
    """The same rows, answered with the class shares or the means of `truth`."""
    size = len(answered.truth)
    if question.labels:
        totals = np.bincount(truth, weights, len(question.labels))
        shares = np.broadcast_to(totals / totals.sum(), (size, totals.size))
        return answered._replace(values=shares, chosen=np.full(size, totals.argmax()))
    means = np.ma.filled(np.ma.average(np.ma.masked_invalid(truth), axis=0, weights=weights), 0)
    values = np.broadcast_to(means, (size, means.size))
    return answered._replace(values=values, chosen=values > 0.5 if question.flags else None)


def _spelled(labels: Any) -> tuple[str, ...]:
    return tuple(map(str, np.asarray(labels).tolist()))
