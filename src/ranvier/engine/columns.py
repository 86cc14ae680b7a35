"""Kernels that summarise columns and turn raw values into network inputs.

Raw values are float64 with NaN for a blank. They come as whole rows, or as the stored entries of a
sparse matrix with the column of each.
"""

from typing import Any

import numpy as np

from ranvier.engine.jit import entry, inlined, reads, writes

# Rows of a summary. Sums are weighted, and taken about the first value so that a column near 1.7e9
# keeps its digits.
ORIGIN, KNOWN, NONZERO, SUM, SQUARES, LOW, HIGH, BLANK = range(8)
SUMMARY_ROWS = 8
# Rows of a recipe for standardising.
CENTRE, FACTOR, FILL, FLOOR, CEILING = range(5)
# What standardising met in a column.
SAW_BLANK, SAW_STRAY = 1, 2


@inlined
def _count(summary: np.ndarray, column: int, value: float, weight: float) -> None:
    known = value == value
    origin = summary[ORIGIN, column]
    origin = origin if origin == origin else value
    offset = value - origin if known else 0.0
    summary[ORIGIN, column] = origin
    summary[KNOWN, column] += weight if known else 0.0
    summary[BLANK, column] += 0.0 if known else weight
    summary[NONZERO, column] += weight if abs(value) > 0 else 0.0
    summary[SUM, column] += weight * offset
    summary[SQUARES, column] += weight * offset * offset
    low, high = summary[LOW, column], summary[HIGH, column]
    summary[LOW, column] = value if value < low else low
    summary[HIGH, column] = value if value > high else high


@entry(lambda _: (reads(np.float64, 2), reads(np.float64), writes(np.float64, 2)))
def summarise_rows(rows: np.ndarray, weights: np.ndarray, summary: np.ndarray) -> None:
    for row in range(rows.shape[0]):
        weight = weights[row]
        for column in range(rows.shape[1]):
            _count(summary, column, rows[row, column], weight)


@entry(lambda _: (reads(np.float64), reads(np.int32), reads(np.float64), writes(np.float64, 2)))
def summarise_entries(
    values: np.ndarray, columns: np.ndarray, weights: np.ndarray, summary: np.ndarray
) -> None:
    for at in range(values.size):
        _count(summary, columns[at], values[at], weights[at])


@inlined
def _standard(recipe: np.ndarray, seen: np.ndarray, column: int, value: float) -> float:
    blank = value != value
    stray = (value < recipe[FLOOR, column]) | (value > recipe[CEILING, column])
    seen[column] |= SAW_BLANK * blank + SAW_STRAY * stray
    fill = recipe[FILL, column]
    return ((fill if blank else value) - recipe[CENTRE, column]) * recipe[FACTOR, column]


@entry(lambda dtype: (reads(np.float64, 2), reads(np.float64, 2), writes(np.int64), writes(dtype, 2)))
def standardise_rows(rows: np.ndarray, recipe: np.ndarray, seen: np.ndarray, out: np.ndarray) -> None:
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            out[row, column] = _standard(recipe, seen, column, rows[row, column])


@entry(
    lambda dtype: (reads(np.float64), reads(np.int32), reads(np.float64, 2), writes(np.int64), writes(dtype))
)
def standardise_entries(
    values: np.ndarray, columns: np.ndarray, recipe: np.ndarray, seen: np.ndarray, out: np.ndarray
) -> None:
    for at in range(values.size):
        out[at] = _standard(recipe, seen, columns[at], values[at])


@inlined
def _placed(value: Any, place: Any, is_code: bool) -> tuple[Any, Any]:
    """A number goes to its field's place. A category code puts a 1 that much further on, unless it is -1."""
    if is_code:
        place += np.int32(max(value, 0))
        value = np.float32(value >= 0)
    return value, place


@entry(lambda dtype: (reads(dtype, 2), reads(np.int32), reads(np.bool_), writes(dtype, 2)))
def spread_rows(rows: np.ndarray, places: np.ndarray, is_code: np.ndarray, zeros: np.ndarray) -> None:
    for row in range(rows.shape[0]):
        for field in range(rows.shape[1]):
            value, place = _placed(rows[row, field], places[field], is_code[field])
            zeros[row, np.uint64(place)] = value


@entry(
    lambda dtype: (
        reads(dtype, 2),
        reads(np.int32),
        reads(np.bool_),
        writes(dtype),
        writes(np.int32),
        writes(np.int64),
    )
)
def compress_rows(
    rows: np.ndarray,
    places: np.ndarray,
    is_code: np.ndarray,
    values: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Append the values that are not zero, from `starts[0]` on. There must be room for all."""
    at = np.uint64(starts[0])
    for row in range(rows.shape[0]):
        for field in range(rows.shape[1]):
            value, place = _placed(rows[row, field], places[field], is_code[field])
            values[at], indices[at] = value, place
            at += np.uint64(value != 0)
        starts[row + 1] = at
