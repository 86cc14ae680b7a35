"""The pictures that suit a result, each with a line on how to read it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ranvier.visuals import style
from ranvier.visuals.choices import comparison, search
from ranvier.visuals.classes import calibration, confusion, roc
from ranvier.visuals.curves import pruning, training
from ranvier.visuals.diagram import network
from ranvier.visuals.explanations import dependence, importance
from ranvier.visuals.quantities import predicted, residuals
from ranvier.visuals.regions import regions, surface
from ranvier.visuals.tiles import filters, mistakes
from ranvier.workflows.columns import input_columns
from ranvier.workflows.rows import Rows
from ranvier.workflows.wording import clear_of_noise

Picture = partial[Axes]  # a plot that lacks only its `ax`

CAPTIONS: dict[Callable[..., Axes], str] = {
    calibration: "Dots on the diagonal mean that the probabilities can be taken at their word.",
    comparison: "The bars are 95% intervals. All models had the same folds.",
    confusion: "Blue cells are right answers, and orange ones are mistakes.",
    dependence: "The mean answer with this column set to each value. It shows the model's ways, not causes.",
    filters: "The patterns that the first layer looks for.",
    importance: "How much worse the answers get when a column is shuffled. Grey bars are within the noise.",
    mistakes: "Those whose true class the model thought least likely. Some may be labelled wrongly.",
    network: "The layers, from inputs to outputs.",
    predicted: "The nearer to the dashed line, the better.",
    pruning: "These scores chose the size, and so flatter it a little.",
    regions: "The model's answer everywhere, under the held-out rows. It is paler where less sure.",
    residuals: "A bend is a pattern that the model missed. A fan means that its errors vary in size.",
    roc: "The nearer to the top left, the better a class is told from the rest. The diagonal is chance.",
    search: "Each round gave the best more training. These scores chose the winner, and so flatter it.",
    surface: "The model's answer everywhere, under the held-out rows.",
    training: "How the fit went. These losses steered it, so they are no measure of the model.",
}

# These keep a report within a few seconds, whatever the table.
_MOST_TARGETS = 2
_MOST_ROC_VALUES = 2_000_000
_MOST_EFFECTS, _MOST_ASKED_EFFECTS = 2, 6
_EFFECT_ROWS = 200
_MOST_EFFECT_COLUMNS, _MOST_EFFECT_WEIGHTS = 400, 2_000_000


@dataclass(frozen=True)
class Subject:
    """What a report is about."""

    result: Any  # an `Assessment` or a `Comparison`; or the scores alone, of rows that chose the model
    rows: Rows | None = None  # the table that the scored rows are from
    scorer: Any = None  # the one estimator that answered for them all, if there is one
    estimator: Any = None  # the one that the user gets


def of_quality(subject: Subject) -> Iterator[Picture]:
    """Only held-out answers are drawn, so there are none of these where no row was held out."""
    result, rows = subject.result, subject.rows
    if "models" in result:
        yield partial(comparison, result)
    if "models" in result or result["measured_on"] in ("training", "validation"):
        return
    question, answered = result.evidence.question, result.evidence.answered
    for target in question.targets[:_MOST_TARGETS]:
        for plot in [confusion] if question.has_classes else [predicted, residuals]:
            yield partial(plot, result, target=target)
    if question.has_classes:
        if answered.values.size <= _MOST_ROC_VALUES or len(question.labels) == 2:
            yield partial(roc, result)
        yield partial(calibration, result)
    if rows and len(rows.X.shape) != 2:
        yield partial(mistakes, result, rows.X)
    elif rows and subject.scorer and len(columns := list(input_columns(subject.scorer, rows.X))) <= 2:
        # With further columns this would be a mere slice, on whose wrong side many points fall.
        held = rows.where(np.isin(np.asarray(rows.positions), result.evidence.rows))
        over = regions if question.labels and len(columns) == 2 else surface
        yield partial(over, subject.scorer, held.X, held.y, columns=columns)


def of_explanations(subject: Subject) -> Iterator[Picture]:
    result, rows, estimator = subject.result, subject.rows, subject.estimator
    if result.get("importance") and result["measured_on"] != "training":
        yield partial(importance, result)
    for found in (asked := result.get("partial_dependence", ()))[:_MOST_ASKED_EFFECTS]:
        yield partial(dependence, result, column=found["column"])
    if asked or not rows or estimator is None or not result.get("importance"):
        return
    if rows.X.shape[1] <= _MOST_EFFECT_COLUMNS and estimator.n_weights_ <= _MOST_EFFECT_WEIGHTS:
        sample = rows.take(style.some(len(rows), _EFFECT_ROWS))
        for column in clear_of_noise(result["importance"])[:_MOST_EFFECTS]:
            yield partial(dependence, estimator, sample.X, column["column"])


def of_the_model(subject: Subject) -> Iterator[Picture]:
    if "candidates" in subject.result:
        yield partial(search, subject.result)
    if (estimator := subject.estimator) is None:
        return
    if estimator.pruning_:
        yield partial(pruning, estimator)
    elif len(getattr(estimator, "loss_curve_", ())) > 1:
        yield partial(training, estimator)
    if len(networks := estimator.model_.networks) == 1:
        yield partial(network, estimator)
    if networks[0].architecture.image_shape:
        yield partial(filters, estimator)
