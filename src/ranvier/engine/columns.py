"""Kernels that summarise columns and turn raw values into network inputs.

Raw values are float64 with NaN for a blank. They come as whole rows, or as the stored entries of a
sparse matrix with the column of each.
"""

import numpy as np

from ranvier.engine.jit import INTEGER, entry, inlined, reads, writes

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


@entry(
    lambda dtype: (
        reads(dtype, 2),
        reads(np.int32),
        reads(np.bool_),
        writes(dtype),
        writes(np.int32),
        writes(np.int64),
        INTEGER,
    )
)
def spread_rows(
    rows: np.ndarray,
    places: np.ndarray,
    is_code: np.ndarray,
    values: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    width: int,
) -> None:
    """Put each number at its place, and a 1 at place + code for each category code but -1.

    With no `indices`, `values` is a matrix of zeros `width` wide. Otherwise the rows are compressed,
    going on from `starts[0]`, and one slot past the last may be written.
    """
    for row in range(rows.shape[0]):
        at = np.uint64(starts[row] if indices.size else 0)
        for field in range(rows.shape[1]):
            value, place = rows[row, field], places[field]
            if is_code[field]:
                place += np.int32(max(value, 0))
                value = np.float32(value >= 0)
            if indices.size:
                values[at], indices[at] = value, place
                at += np.uint64(value != 0)
            else:
                values[np.uint64(row * width + place)] = value
        if indices.size:
            starts[row + 1] = at
