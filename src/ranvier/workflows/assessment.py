"""Scoring a learner on rows that it did not learn from."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ranvier.data.encoder import Raw
from ranvier.data.reading.options import count
from ranvier.data.schema import list_some
from ranvier.data.splits import copy_groups
from ranvier.data.wild_values import without_wild_values
from ranvier.errors import DataWarning
from ranvier.workflows.labelled import Labelled, Rows
from ranvier.workflows.learner import Learner
from ranvier.workflows.scores import score_model
from ranvier.workflows.splitting import count_repeats, rows_to_score

if TYPE_CHECKING:
    from ranvier.formats.checkpoint import Checkpoint

_ROUGH_BELOW_ROWS = 30


def assess_once(
    learner: Learner, data: Labelled, test: Rows | None, seed: int, checkpoint: "Checkpoint | None" = None
) -> tuple[dict[str, Any], Any]:
    """Score on `test`, else on a hold-out, else for want of rows on the training rows themselves.

    Gives the report, and the estimator if it was fitted to all of `data`, so that it need not be again.
    """
    used = [column.name for column in data.schema.columns if column.kind != "ignored"]
    rows = replace(data.rows, X=data.rows.X[used])
    if test is None:
        raw = Raw.of(data.rows.X, data.schema)
        if getattr(learner.estimator, "scale", True):
            without_wild_values(raw)  # for its warning, which the held-out fit does not give
        groups = copy_groups(raw)
        if (held := rows_to_score(rows, groups, seed)).any():
            return _assess_held_out(learner, data.rows, used, held, groups, checkpoint), None
    estimator = learner.fit(data.rows, checkpoint, whole=True)
    scored = data.rows if test is None else test
    report = score_model(estimator.model_, scored, rows, estimator.n_jobs)
    cautions = [] if test is None else _cautions(test, rows)
    return report | _measurement("training" if test is None else "test", scored, rows, cautions), estimator


def _assess_held_out(
    learner: Learner,
    rows: Rows,
    used: list[str],
    held: np.ndarray,
    groups: np.ndarray,
    checkpoint: "Checkpoint | None",
) -> dict[str, Any]:
    training, scored = rows.where(~held), rows.where(held)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # a value found on one side only is the split's doing
        estimator = learner.fit(training, checkpoint)
        report = score_model(estimator.model_, scored, training, estimator.n_jobs)
    cautions = _cautions(scored, replace(training, X=training.X[used]))
    if copies := len(rows) - np.unique(groups).size:
        cautions.append(
            f"The inputs of {count(copies, 'row')} duplicate an earlier row's. "
            "Duplicates were kept on one side of the split."
        )
    if unscored := sorted(set(training.labels) - set(scored.labels)):
        cautions.append(f"Too rare to hold any row out, and so not scored: {list_some(unscored)}.")
    solver = {"solver": estimator.solver_} if hasattr(estimator, "solver_") else {}
    return report | _measurement("holdout", scored, training, cautions) | solver


def _cautions(scored: Rows, training: Rows) -> list[str]:
    cautions = []
    if len(scored) < _ROUGH_BELOW_ROWS:
        cautions.append(f"Scores on {count(len(scored), 'row')} are only a rough guide.")
    if repeats := count_repeats(scored, training):
        cautions.append(
            f"A training row duplicates {repeats:,} of the {count(len(scored), 'row')} scored. "
            "Unless new rows will repeat old ones as often, this flatters the scores."
        )
    if unseen := sorted(set(scored.labels) - set(training.labels)):
        cautions.append(f"Classes not seen in training count as mistakes: {list_some(unseen)}.")
    return cautions


def _measurement(on: str, scored: Rows, training: Rows, cautions: list[str]) -> dict[str, Any]:
    return {
        "measured_on": on,
        "scored_rows": len(scored),
        "training_rows": len(training),
        "cautions": cautions,
    }
