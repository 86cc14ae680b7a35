"""Choosing the rows to hold out, and finding rows that repeat."""

import math

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split

from ranvier.data.reading.columns import is_text
from ranvier.workflows.labelled import Rows

HELD_OUT_SHARE = 0.2
FEWEST_ROWS = 20  # below this, the rows are better spent on training than on a score that means little


def copy_groups(X: pl.DataFrame) -> np.ndarray:
    """For each row, the first row that it is a copy of, or else itself.

    Where columns have so few values that rows coincide by chance, new rows will repeat old ones too.
    Those are no copies, and to hold out whole groups of them would understate the score.
    """
    chance_of_match = math.prod(float(((column.unique_counts() / X.height) ** 2).sum()) for column in X)
    if chance_of_match * X.height >= 1:
        return np.arange(X.height)
    _, firsts, groups = np.unique(X.hash_rows().to_numpy(), return_index=True, return_inverse=True)
    return firsts[groups]


def hold_out(rows: Rows, groups: np.ndarray, seed: int) -> np.ndarray:
    """A mask of whole groups, even across the classes and never all of one. Too few rows give none."""
    classes = rows.y.to_series().rank("dense").to_numpy() if rows.labels else np.zeros(len(rows), int)
    firsts = np.unique(groups)
    firsts = firsts[np.bincount(classes[firsts])[classes[firsts]] > 1]
    if firsts.size < FEWEST_ROWS:
        return np.zeros(len(rows), bool)
    size = max(round(HELD_OUT_SHARE * firsts.size), np.unique(classes[firsts]).size)
    _, chosen = train_test_split(firsts, test_size=size, stratify=classes[firsts], random_state=seed)
    held = np.isin(groups, chosen)
    # Copies may differ in class, so a group can take the only row of another class with it.
    return held & ~np.isin(groups, groups[~np.isin(classes, classes[~held])])


def count_repeats(rows: Rows, among: Rows) -> int:
    """How many of `rows` are also `among` the others, in every input of those and every target."""

    def hashes(side: Rows) -> np.ndarray:
        # Two files may give one column different types, such as whole numbers and fractions.
        columns = (*side.X[among.X.columns], *side.y)
        alike = [column.cast(pl.String if is_text(column) else pl.Float64) for column in columns]
        return pl.DataFrame(alike).hash_rows().to_numpy()

    return int(np.isin(hashes(rows), hashes(among)).sum())
