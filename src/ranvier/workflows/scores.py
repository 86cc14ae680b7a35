"""How good a model's answers are, beside those of a baseline that ignores the inputs."""

from typing import Any

import numpy as np
import polars as pl
from sklearn import metrics

from ranvier.data.targets import Classes
from ranvier.model import Predictor
from ranvier.workflows.labelled import Rows

Scores = dict[str, float | None]  # None where these rows leave a score undefined


def score_model(model: Predictor, rows: Rows, training: Rows, n_jobs: int | None = None) -> dict[str, Any]:
    """`scores` and `baseline` on `rows`, with `confusion` for one target of classes or else `by_target`.

    The baseline answers with the class shares or the mean of `training`.
    """
    estimates, decoder = model.estimate(rows.X, n_jobs), model.decoder
    if isinstance(decoder, Classes) and not decoder.multilabel:
        return _score_classes(decoder, estimates, rows, training)
    by_target = {}
    for name, answers in zip(rows.y.columns, estimates.T, strict=True):
        known, truth, weights = _known_values(rows, name)
        _, trained, trained_weights = _known_values(training, name)
        if not truth.size or not trained.size:
            continue
        answers, trivial = answers[known], np.full(truth.size, np.average(trained, weights=trained_weights))
        if isinstance(decoder, Classes):
            scores = _flag_scores(truth, answers, decoder.threshold, weights)
            by_target[name] = {"scores": scores, "baseline": _flag_scores(truth, trivial, 0.5, weights)}
        else:
            scores = _number_scores(truth, answers, weights)
            by_target[name] = {"scores": scores, "baseline": _number_scores(truth, trivial, weights)}
    means = {side: _mean([result[side] for result in by_target.values()]) for side in ("scores", "baseline")}
    return means | ({"by_target": by_target} if rows.y.width > 1 else {})


def _known_values(rows: Rows, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    values = rows.y[name].cast(pl.Float64).to_numpy()
    known = ~np.isnan(values)
    return known, values[known], None if rows.weights is None else rows.weights[known]


def _score_classes(decoder: Classes, probabilities: np.ndarray, rows: Rows, training: Rows) -> dict[str, Any]:
    # Classes that training never saw come last, with a probability of zero.
    labels = list(dict.fromkeys([*map(str, decoder.labels.tolist()), *rows.labels]))
    truth, trained = (
        side.y.to_series().cast(pl.Enum(labels)).to_physical().to_numpy() for side in (rows, training)
    )
    chosen = decoder.choose(probabilities)
    probabilities = np.pad(probabilities, [(0, 0), (0, len(labels) - decoder.labels.size)])
    totals = np.bincount(trained, training.weights, len(labels))
    shares = np.broadcast_to(totals / totals.sum(), probabilities.shape)
    positive = decoder.positive if decoder.binary else None
    counts = metrics.confusion_matrix(truth, chosen, labels=np.arange(len(labels)))
    return {
        "scores": _class_scores(truth, probabilities, chosen, positive, rows.weights),
        "baseline": _class_scores(truth, shares, shares.argmax(axis=1), positive, rows.weights),
        "baseline_class": labels[totals.argmax()],
        "confusion": {"labels": labels, "counts": counts.tolist()},
    } | ({} if positive is None else {"positive": labels[positive], "threshold": decoder.threshold})


def _flag_scores(
    truth: np.ndarray, chances: np.ndarray, threshold: float, weights: np.ndarray | None
) -> Scores:
    return _class_scores(truth, np.column_stack([1 - chances, chances]), chances > threshold, 1, weights)


def _class_scores(
    truth: np.ndarray,
    probabilities: np.ndarray,
    chosen: np.ndarray,
    positive: int | None,
    weights: np.ndarray | None,
) -> Scores:
    labels = np.arange(probabilities.shape[1])
    scores = {
        "accuracy": metrics.accuracy_score(truth, chosen, sample_weight=weights),
        "log_loss": metrics.log_loss(truth, probabilities, labels=labels, sample_weight=weights),
    }
    if positive is not None:
        actual, called = truth == positive, chosen == positive
        scores["auc"] = (
            metrics.roc_auc_score(actual, probabilities[:, positive], sample_weight=weights)
            if 0 < actual.sum() < actual.size
            else np.nan
        )
        for name, metric in (("precision", metrics.precision_score), ("recall", metrics.recall_score)):
            scores[name] = metric(actual, called, sample_weight=weights, zero_division=np.nan)
    return _defined(scores)


def _number_scores(truth: np.ndarray, answers: np.ndarray, weights: np.ndarray | None) -> Scores:
    return _defined(
        {
            "rmse": metrics.root_mean_squared_error(truth, answers, sample_weight=weights),
            "mae": metrics.mean_absolute_error(truth, answers, sample_weight=weights),
            "r2": metrics.r2_score(truth, answers, sample_weight=weights) if np.ptp(truth) else np.nan,
        }
    )


def _defined(scores: dict[str, Any]) -> Scores:
    return {name: float(value) if np.isfinite(value) else None for name, value in scores.items()}


def _mean(several: list[Scores]) -> Scores:
    """Each score's mean over the targets where it is defined."""
    return pl.DataFrame(several, infer_schema_length=None).mean().row(0, named=True) if several else {}
