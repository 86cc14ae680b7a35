"""Columns that say which rows belong together, and which came first."""

from typing import Any

import narwhals as nw
import numpy as np

from ranvier.data.cells import Text, are_blank, to_cells
from ranvier.data.levels import merge_spellings
from ranvier.data.parsing import parse
from ranvier.data.schema import infer_column
from ranvier.data.splits import first_of_each
from ranvier.errors import InputError


def read_groups(source: Any, name: str) -> np.ndarray:
    """For each row, the first row of its group. Spellings that differ in case or spaces are one group."""
    cells = _without_blanks(source, name, "group")
    if isinstance(cells, Text):
        cells = np.array(merge_spellings(cells.distinct, cells.counts().tolist()))[cells.codes]
    return first_of_each(cells)


def read_times(source: Any, name: str) -> np.ndarray:
    """The rank of each row's time."""
    cells = _without_blanks(source, name, "time")
    if isinstance(cells, Text):
        column = infer_column(name, cells, wanted=True)
        if column.kind == "category":
            raise InputError(
                f"The times in {name!r} must be numbers or dates, but one is {column.levels[0]!r}."
            )
        cells = _without_blanks(parse(name, cells, column.notation)[0], name, "time")
    return np.unique(cells, return_inverse=True)[1]


def one_a_row(values: np.ndarray, name: str, n_rows: int) -> np.ndarray:
    if values.size != n_rows:
        raise InputError(f"{name} must have one value for each of the {n_rows:,} rows; got {values.size:,}.")
    return values


def _without_blanks(source: Any, name: str, what: str) -> Any:
    column = nw.from_native(source, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series) and (column := np.asarray(column)).ndim != 1:
        raise InputError(f"{name} must have one value for each row, but has shape {column.shape}.")
    cells = to_cells(column, name)
    if (blank := are_blank(cells)).any():
        raise InputError(f"Every row needs a {what}, but {name!r} is blank in {blank.sum():,} of them.")
    return cells
