"""Choosing the rows to hold out, and finding rows that repeat."""

import numpy as np
import polars as pl

from ranvier.data.reading.columns import is_text
from ranvier.data.splits import hold_out
from ranvier.workflows.labelled import Rows

HELD_OUT_SHARE = 0.2
FEWEST_ROWS = 20  # below this, the rows are better spent on training than on a score that means little


def rows_to_score(rows: Rows, groups: np.ndarray, seed: int) -> np.ndarray:
    """A mask of whole groups of copies, even across the classes. Too few rows give none."""
    classes = rows.y.to_series().rank("dense").to_numpy() if rows.labels else np.zeros(len(rows), int)
    sizes = np.bincount(classes[np.unique(groups)])
    share = HELD_OUT_SHARE if sizes[sizes > 1].sum() >= FEWEST_ROWS else 0
    return hold_out(groups, classes, share, np.random.default_rng(seed))


def count_repeats(rows: Rows, among: Rows) -> int:
    """How many of `rows` are also `among` the others, in every input of those and every target."""

    def hashes(side: Rows) -> np.ndarray:
        # Two files may give one column different types, such as whole numbers and fractions.
        columns = (*side.X[among.X.columns], *side.y)
        alike = [column.cast(pl.String if is_text(column) else pl.Float64) for column in columns]
        return pl.DataFrame(alike).hash_rows().to_numpy()

    return int(np.isin(hashes(rows), hashes(among)).sum())
