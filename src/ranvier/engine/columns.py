"""Kernels that summarise columns and turn raw values into network inputs.

Raw values are float64 with NaN for a blank. They come as whole rows, or as the stored entries of a
sparse matrix with the column of each.
"""

from typing import Any

import numpy as np

from ranvier.engine.jit import entry, kernel, reads, writes
from ranvier.engine.pointers import start_of
from ranvier.engine.simd import Address, Index, Variable, Vector, emitted, loop

# Rows of a summary. Sums are weighted, and taken about the first value so that a column near 1.7e9
# keeps its digits.
ORIGIN, KNOWN, NONZERO, SUM, SQUARES, LOW, HIGH, BLANK = range(8)
SUMMARY_ROWS = 8
# Rows of a recipe for standardising.
CENTRE, FACTOR, FILL, FLOOR, CEILING = range(5)
# What standardising met in a column.
SAW_BLANK, SAW_STRAY = 1, 2


def _counted(summary: list[Vector], value: Vector, weight: Vector) -> list[Vector]:
    """The rows of a summary after one more value."""
    origin, known, nonzero, total, squares, low, high, blank = summary
    is_known, origin = value.is_number(), origin.where(origin.is_number(), value)
    offset = (value - origin).where(is_known, 0)
    return [
        origin,
        known + weight.where(is_known, 0),
        nonzero + weight.where(abs(value) > 0, 0),
        total + weight * offset,
        squares + weight * offset * offset,
        low.at_most(value),
        high.at_least(value),
        blank + weight.like(0).where(is_known, weight),
    ]


@emitted
def _count_rows(rows: Address, height: Index, width: Index, weights: Address, summary: Address) -> None:
    with loop(width, rows.lanes) as at:
        places = [summary + (width * line + at) for line in range(SUMMARY_ROWS)]
        held = [Variable(place.load_first(width - at, 0)) for place in places]
        with loop(height) as row:
            values, weight = (rows + (row * width + at)).load_first(width - at, 0), (weights + row).load_one()
            for each, new in zip(held, _counted([each.value for each in held], values, weight), strict=True):
                each.value = new
        for place, each in zip(places, held, strict=True):
            place.store_first(width - at, each.value)


@emitted
def _count_entry(value: Address, weight: Address, summary: Address, width: Index) -> None:
    places = [summary + width * line for line in range(SUMMARY_ROWS)]
    counted = _counted([place.load_one() for place in places], value.load_one(), weight.load_one())
    for place, new in zip(places, counted, strict=True):
        place.store_one(new)


@entry(lambda _: (reads(np.float64, 2), reads(np.float64), writes(np.float64, 2)))
def summarise_rows(rows: np.ndarray, weights: np.ndarray, summary: np.ndarray) -> None:
    _count_rows(start_of(rows), rows.shape[0], rows.shape[1], start_of(weights), start_of(summary))


@entry(lambda _: (reads(np.float64), reads(np.int32), reads(np.float64), writes(np.float64, 2)))
def summarise_entries(
    values: np.ndarray, columns: np.ndarray, weights: np.ndarray, summary: np.ndarray
) -> None:
    for at in range(values.size):
        _count_entry(
            start_of(values) + at, start_of(weights) + at, start_of(summary) + columns[at], summary.shape[1]
        )


@kernel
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


@kernel
def placed(value: Any, place: Any, is_code: bool) -> tuple[Any, Any]:
    """A number goes to its field's place. A category code puts a 1 that much further on, unless it is -1."""
    if is_code:
        place += np.int32(max(value, 0))
        value = np.float32(value >= 0)
    return value, place


@entry(lambda dtype: (reads(dtype, 2), reads(np.int32), reads(np.bool_), writes(dtype, 2)))
def spread_rows(rows: np.ndarray, places: np.ndarray, is_code: np.ndarray, zeros: np.ndarray) -> None:
    for row in range(rows.shape[0]):
        for field in range(rows.shape[1]):
            value, place = placed(rows[row, field], places[field], is_code[field])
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
            value, place = placed(rows[row, field], places[field], is_code[field])
            values[at], indices[at] = value, place
            at += np.uint64(value != 0)
        starts[row + 1] = at
