"""How good some answers are. Every command's `scores` come from here."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from sklearn import config_context, metrics

from ranvier.errors import InputError
from ranvier.workflows.answered import Answered, Question

Scores = dict[str, float | None]  # None where these rows leave a score undefined

ERRORS = ("log_loss", "rmse", "mae")  # The others are better when higher.


def _log_loss(rows: Answered, _: Any) -> float:
    if rows.values is None:
        return np.nan
    labels = np.arange(rows.values.shape[1])
    return metrics.log_loss(rows.truth, rows.values, labels=labels, sample_weight=rows.weights)


def _auc(rows: Answered, positive: int) -> float:
    actual = rows.truth == positive
    if rows.values is None or actual.all() or not actual.any():
        return np.nan
    return metrics.roc_auc_score(actual, rows.values[:, positive], sample_weight=rows.weights)


def _of_detection(called_share: float) -> Callable[[Answered, int | None], float]:
    """Hits, over a blend of the rows called a class and those truly of it: precision, recall or their F1.

    Without a positive class, it is the mean over the classes that occur. scikit-learn would sort the rows.
    """

    def measure(rows: Answered, positive: int | None) -> float:
        truth, chosen = rows.truth.astype(np.intp), rows.chosen.astype(np.intp)
        weights = np.ones(truth.size) if rows.weights is None else rows.weights
        size = max(truth.max(), chosen.max(), 1) + 1
        hits = np.bincount(truth, weights * (truth == chosen), size)
        totals = called_share * np.bincount(chosen, weights, size)
        totals += (1 - called_share) * np.bincount(truth, weights, size)
        counted = [at for at in (range(size) if positive is None else [positive]) if totals[at]]
        return float(np.mean(hits[counted] / totals[counted])) if counted else np.nan

    return measure


def _of_numbers(metric: Any) -> Callable[[Answered, Any], float]:
    return lambda rows, _: metric(rows.truth, rows.values, sample_weight=rows.weights)


_METRICS: dict[str, Callable[[Answered, Any], float]] = {
    "accuracy": lambda rows, _: metrics.accuracy_score(rows.truth, rows.chosen, sample_weight=rows.weights),
    "log_loss": _log_loss,
    "auc": _auc,
    "precision": _of_detection(1),
    "recall": _of_detection(0),
    "f1": _of_detection(0.5),
    "rmse": _of_numbers(metrics.root_mean_squared_error),
    "mae": _of_numbers(metrics.mean_absolute_error),
    "r2": lambda rows, _: _of_numbers(metrics.r2_score)(rows, _) if np.ptp(rows.truth) else np.nan,
}
_SCIKIT_LEARNS_NAMES = {
    "neg_log_loss": "log_loss",
    "roc_auc": "auc",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}


def score_names(question: Question) -> tuple[str, ...]:
    if not question.has_classes:
        return "rmse", "mae", "r2"
    detects = question.flags or question.positive is not None
    return "accuracy", "log_loss", *(("auc", "precision", "recall") if detects else ()), "f1"


def named_score(question: Question, scoring: Any) -> str:
    """The score that a user means by `scoring`."""
    name = _SCIKIT_LEARNS_NAMES.get(str(scoring), scoring)
    if name not in (names := score_names(question)):
        raise InputError(f"scoring must be one of {', '.join(map(repr, names))} here; got {scoring!r}.")
    return name


def score(question: Question, rows: Answered, names: Collection[str] = ()) -> Scores:
    """All scores, or those of `names`. With several targets, each is the mean over those that define it."""
    names = names or score_names(question)
    if question.labels:
        return _measure(rows, question.positive, names)
    return mean_scores(list(score_targets(question, rows, names).values()), names)


def score_targets(question: Question, rows: Answered, names: Collection[str] = ()) -> dict[str, Scores]:
    """The scores of each target of numbers or flags, on the rows where it is not blank."""
    by_target = {}
    for at, target in enumerate(question.targets):
        truth, weights, values, chosen = rows.take(~np.isnan(rows.truth[:, at]))
        if not truth.size:
            continue
        values = None if values is None else values[:, at]
        if question.flags:
            values = None if values is None else np.column_stack([1 - values, values])
            chosen = chosen[:, at]
        single = Answered(truth[:, at], weights, values, chosen)
        by_target[target] = _measure(single, 1, names or score_names(question))
    return by_target


def mean_scores(several: list[Scores], names: Collection[str]) -> Scores:
    """Each score's mean, where it is defined."""
    defined = {name: [value for each in several if (value := each[name]) is not None] for name in names}
    return {name: float(np.mean(values)) if values else None for name, values in defined.items()}


def _measure(rows: Answered, positive: int | None, names: Collection[str]) -> Scores:
    # On a fold, the checks would take as long as a small fit.
    with config_context(skip_parameter_validation=True, assume_finite=True):
        values = {name: _METRICS[name](rows, positive) for name in names}
    return {name: float(value) if np.isfinite(value) else None for name, value in values.items()}


def report_scores(question: Question, rows: Answered, scores: Scores, baseline: Answered) -> dict[str, Any]:
    """`scores` and `baseline`, with `confusion` for one target of classes, or `residuals` for numbers."""
    report: dict[str, Any] = {"scores": scores, "baseline": score(question, baseline)}
    if labels := list(question.labels):
        counts = metrics.confusion_matrix(rows.truth, rows.chosen, labels=np.arange(len(labels)))
        report["baseline_class"] = labels[np.bincount(baseline.chosen).argmax()]
        report["confusion"] = {"labels": labels, "counts": counts.tolist()}
        if question.positive is not None:
            report |= {"positive": labels[question.positive], "threshold": question.threshold}
        return report
    if len(question.targets) > 1:
        ours, trivial = score_targets(question, rows), score_targets(question, baseline)
        report["by_target"] = {name: {"scores": ours[name], "baseline": trivial[name]} for name in ours}
    if not question.flags:
        residuals = dict(zip(question.targets, (rows.truth - rows.values).T, strict=True))
        report["residuals"] = {
            target: _spread(known)
            for target, each in residuals.items()
            if (known := each[~np.isnan(each)]).size
        }
    return report


def _spread(residuals: np.ndarray) -> dict[str, float]:
    quantiles = np.quantile(residuals, [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]).tolist()
    names = "min", "5%", "25%", "median", "75%", "95%", "max"
    return dict(zip(names, quantiles, strict=True)) | {
        "mean": float(residuals.mean()),
        "std": float(residuals.std()),
    }
