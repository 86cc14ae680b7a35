"""Whether a target holds classes or quantities."""

import re
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from ranvier.errors import InputError

Kind = Literal["classification", "regression"]

_MOST_CODES = 10
_MOST_NAMED_CODES = 100  # in a column whose name says that they are classes
_CLASS_WORDS = {"class", "label", "category", "type", "species", "digit", "group", "cluster", "code"}
_QUANTITY_WORDS = {"age", "count", "score", "rating", "quality", "year", "num", "total", "amount", "price"}


class Task(NamedTuple):
    kind: Kind
    reason: str  # completes "because ..."

    @property
    def has_classes(self) -> bool:
        return self.kind == "classification"


def detect_task(targets: pl.DataFrame) -> Task:
    """The task for target columns as the reader typed them."""
    if targets.width == 1:
        return _task_of(targets.to_series().drop_nulls())
    if all(map(holds_flags, targets)):
        return Task("classification", "each target holds only 0 and 1")
    for column in targets:
        if not column.dtype.is_numeric():
            raise InputError(
                f"Several targets must all hold numbers, or all 0 and 1, but {column.name!r} does not. "
                "Fit a model for it alone."
            )
    return Task("regression", "each target holds numbers")


def holds_flags(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and set(column.drop_nulls().unique()) <= {0, 1}


def _task_of(target: pl.Series) -> Task:
    if target.dtype.is_temporal():
        raise InputError(
            f"The target {target.name!r} holds dates or times. Convert it to a number of days or seconds."
        )
    if target.dtype == pl.String and len(target):  # the reader's type for identifiers and free text
        raise InputError(
            f"The target {target.name!r} holds text that hardly ever repeats, such as {target[0]!r}. "
            "Choose another column, or give --task classification if these are classes."
        )
    if not target.dtype.is_numeric() or target.is_empty():
        return Task("classification", "the target holds categories")
    values, counts = np.unique(target.cast(pl.Float64).to_numpy(), return_counts=True)
    if (values != np.floor(values)).any():
        return Task("regression", "the target holds fractions")
    if values.size == 1:
        return Task("regression", "the target holds a single number")
    return _task_of_whole_numbers(target.name, values, counts)


def _task_of_whole_numbers(name: str, values: np.ndarray, counts: np.ndarray) -> Task:
    holds = f"the target holds {values.size:,} different whole numbers"
    repeats = counts.mean() >= 2
    if values.size == 2 and (repeats or abs(values).max() == 1):
        return Task("classification", f"the target holds only {values[0]:.0f} and {values[1]:.0f}")
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    if words & _CLASS_WORDS and repeats and values.size <= _MOST_NAMED_CODES:
        return Task("classification", f"{holds}, and its name suggests classes")
    if values.size > _MOST_CODES or not repeats:
        return Task("regression", holds)
    if words & _QUANTITY_WORDS:
        return Task("regression", f"{holds}, and its name suggests a quantity")
    if _tails_off(counts):
        return Task("regression", f"{holds} that tail off as counts and scores do")
    return Task("classification", f"the target holds only {values.size} different whole numbers")


def _tails_off(counts: np.ndarray) -> bool:
    """Whether a histogram has one hump and a thin end, which arbitrary codes for classes seldom give."""
    peak = int(counts.argmax())
    heights = np.sqrt(counts)  # whose sampling noise is about 0.5, whatever the count
    rises = np.concatenate([np.diff(heights[peak:]), np.diff(heights[peak::-1])])
    return counts.size >= 5 and 4 * min(counts[0], counts[-1]) < counts[peak] and bool((rises < 1.5).all())
