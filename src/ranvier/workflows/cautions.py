"""What a reader should know before trusting the scores, as sentences and as data."""

from typing import Any

import numpy as np

from ranvier.data.reading.options import count
from ranvier.data.schema import list_some
from ranvier.workflows.rows import Rows
from ranvier.workflows.splitting import Fold
from ranvier.workflows.survey import Survey

_ROUGH_BELOW_ROWS = 30


def about_folds(survey: Survey, folds: list[Fold], kept_copies_together: bool = True) -> dict[str, Any]:
    """`cautions`, `leaks` and `duplicates`, and the numbers of rows on each side."""
    rows, hashes = survey.rows, np.unique(survey.hashes(), return_inverse=True)[1]
    scored, repeated, unseen, sizes = np.zeros(len(rows), bool), np.zeros(len(rows), bool), set(), []
    for fold in folds:
        training = fold.training_rows(len(rows))
        sizes.append(training.size)
        if rows.stored:
            stored = rows.stored.beside(training)
            sizes[-1] += stored.n_rows
            if stored.copies_are_chance:  # Other copies stay on one side.
                repeated[fold.scored] |= survey.found_in(stored, rows.take(fold.scored))
        scored[fold.scored] = True
        repeated[fold.scored] |= np.isin(hashes[fold.scored], hashes[training], kind="table")
        unseen.update(np.setdiff1d(rows.strata[fold.scored], rows.strata[training]).tolist())
    names = [rows.labels[at] for at in sorted(unseen)] if rows.labels else []
    cautions = _about_scored(int(scored.sum()), int(repeated.sum()), names)
    copies = len(rows) - np.unique(survey.copies).size + (int(rows.stored.copies.sum()) if rows.stored else 0)
    if copies and kept_copies_together and rows.groups is None and rows.times is None:
        cautions.append(
            f"The inputs of {'at least ' * bool(rows.stored)}{count(copies, 'row')} duplicate an earlier "
            "row's. Duplicates were kept on one side of the split."
        )
    if unscored := [rows.labels[at] for at in np.setdiff1d(rows.strata, rows.strata[scored])]:
        cautions.append(f"Too rare to hold any row out, and so not scored: {list_some(unscored)}.")
    sides = {"scored_rows": int(scored.sum()), "training_rows": round(float(np.mean(sizes)))}
    return sides | _with_leaks(survey, cautions) | {"duplicates": int(repeated.sum())} | _order(rows)


def about_test(survey: Survey, test: Rows) -> dict[str, Any]:
    """The same for rows from elsewhere."""
    repeated = np.isin(survey.hashes(test), survey.hashes())
    if survey.rows.stored:
        repeated |= survey.found_in(survey.rows.stored, test)
    repeats = int(repeated.sum())
    cautions = _about_scored(len(test), repeats, sorted(set(test.labels) - set(survey.rows.labels)))
    sides = {"scored_rows": len(test), "training_rows": survey.rows.n_in_all}
    return sides | _with_leaks(survey, cautions) | {"duplicates": repeats}


def about_fitted(survey: Survey, classes: list[str]) -> dict[str, Any]:
    """The same for a model that knows `classes`, and whose training rows are not at hand."""
    rows = survey.rows
    cautions = _about_scored(len(rows), 0, sorted(set(rows.labels) - set(classes)))
    return {"scored_rows": len(rows), "training_rows": None} | _with_leaks(survey, cautions)


def _about_scored(n_scored: int, n_repeats: int, unseen: list[str]) -> list[str]:
    cautions = []
    if n_scored < _ROUGH_BELOW_ROWS:
        cautions.append(f"Scores on {count(n_scored, 'row')} are only a rough guide.")
    if n_repeats:
        cautions.append(
            f"A training row duplicates {n_repeats:,} of the {count(n_scored, 'row')} scored. "
            "Unless new rows will repeat old ones as often, this flatters the scores."
        )
    if unseen:
        cautions.append(f"Classes not seen in training count as mistakes: {list_some(unseen)}.")
    return cautions


def _with_leaks(survey: Survey, cautions: list[str]) -> dict[str, Any]:
    if leaks := survey.leaks():
        subject = f"Column {leaks[0]!r}" if len(leaks) == 1 else f"Each of the columns {list_some(leaks)}"
        cautions.append(
            f"{subject} gives the target away: it alone predicts it almost perfectly. "
            "Drop it, unless it will be known when a prediction is needed."
        )
    return {"cautions": cautions, "leaks": leaks}


def _order(rows: Rows) -> dict[str, Any]:
    by = "time" if rows.times is not None else "group" if rows.groups is not None else None
    return {"split_by": by or ("class" if rows.labels else "row")}
