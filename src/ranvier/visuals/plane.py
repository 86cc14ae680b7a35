"""A grid over one or two columns of a table, with the other columns held at typical values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import narwhals as nw
import numpy as np

from ranvier.data.cells import Text, is_frame
from ranvier.data.sources import is_sparse, take_rows
from ranvier.errors import InputError
from ranvier.visuals import style
from ranvier.workflows.answered import Question, estimate
from ranvier.workflows.columns import input_columns, with_columns_of
from ranvier.workflows.dependence import find_column, read_column
from ranvier.workflows.trials import quietly

Columns = Sequence[str | int] | str | int | None

_SIDES = (48, 256)
_MOST_VALUES = 4_000_000  # in the grid, over all columns
_TYPICAL_OF_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Plane:
    names: list[str]
    points: np.ndarray  # the table's own rows, (rows, 1 or 2), with NaN for a blank
    steps: list[np.ndarray]  # the values along each axis
    X: Any  # a row for each place in the grid, with the first axis changing fastest
    is_slice: bool  # The model has other columns too.

    @classmethod
    def of(cls, estimator: Any, X: Any, wanted: Columns, margin: float) -> "Plane":
        """Without `wanted` columns, over the first two that hold numbers, or else the only one."""
        columns = input_columns(estimator, X)
        chosen = _numeric_columns(X, columns, wanted)
        points = np.column_stack(list(chosen.values())).astype(float)
        side = int(np.clip((_MOST_VALUES / X.shape[1]) ** 0.5, *_SIDES))
        steps = [_steps(values, side, margin) for values in points.T]
        others = {name: places for name, places in columns.items() if name not in chosen}
        grid = take_rows(_typical_row(X, others), np.zeros(side ** len(steps), int))
        mesh = {
            columns[name][0]: values.ravel() for name, values in zip(chosen, np.meshgrid(*steps), strict=True)
        }
        return cls(list(chosen), points, steps, _with_values(grid, mesh), bool(others))

    def answers(self, estimator: Any, question: Question) -> tuple[np.ndarray, Any]:
        """Values (second axis, first axis, classes or targets) and any classes chosen, as in `estimate`."""
        with quietly():  # The margin lies beyond the training rows on purpose.
            values, chosen = estimate(estimator, question, self.X)
        if values is None:
            values = chosen if question.flags else chosen[:, None] == np.arange(len(question.labels))
        shape = [len(steps) for steps in self.steps]
        chosen = None if chosen is None else chosen.reshape(*shape, -1)
        return values.astype(float).reshape(*shape, -1), chosen

    @property
    def extent(self) -> Any:
        return tuple(end for steps in self.steps for end in (steps[0], steps[-1]))

    def title(self, subject: str) -> str:
        return subject + ", other columns typical" * self.is_slice


def _numeric_columns(X: Any, columns: dict[str, list[int]], wanted: Columns) -> dict[str, np.ndarray]:
    def numbers(name: str) -> Any:
        kind, cells = read_column(X, columns[name][0], name)
        return cells if kind == "number" and not np.isnan(cells).all() else None

    if wanted is None:
        found = dict(islice(((name, cells) for name in columns if (cells := numbers(name)) is not None), 2))
        if not found:
            raise InputError("This plot needs a table in which the model has a column of numbers.")
        return found
    names = [
        find_column(columns, each)[0] for each in ([wanted] if isinstance(wanted, str | int) else wanted)
    ]
    if len(names) not in (1, 2) or len(set(names)) < len(names):
        raise InputError(f"columns must name one column, or two different ones; got {wanted!r}.")
    found = {name: numbers(name) for name in names}
    for name, cells in found.items():
        if cells is None:
            raise InputError(
                f"Column {name!r} holds no numbers, so it cannot be an axis. Try `plot.dependence`."
            )
    return found


def _steps(values: np.ndarray, count: int, margin: float) -> np.ndarray:
    low, high = np.nanmin(values), np.nanmax(values)
    reach = margin * (high - low) or 0.5 * abs(high) or 0.5
    return np.linspace(low - reach, high + reach, count)


def _typical_row(X: Any, columns: dict[str, list[int]]) -> Any:
    """One row, with each of `columns` at its median or its commonest category."""
    X = take_rows(X, style.some(X.shape[0], _TYPICAL_OF_ROWS))
    X = X.toarray() if is_sparse(X) else X
    row = take_rows(X, np.arange(1))
    for name, [place] in columns.items():
        cells = read_column(X, place, name)[1]
        if isinstance(cells, Text):
            at = np.argmax(cells.codes == np.bincount(cells.codes).argmax())
        else:
            at = np.argsort(cells)[np.count_nonzero(~np.isnan(cells)) // 2]  # Blanks sort last.
        row = with_columns_of(row, take_rows(X, np.array([at])), [place])
    return row


def _with_values(X: Any, columns: dict[int, np.ndarray]) -> Any:
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        series = (
            nw.new_series(frame.columns[place], values, backend=frame.implementation)
            for place, values in columns.items()
        )
        return frame.with_columns(*series).to_native()
    X = X.astype(float if X.dtype.kind in "biuf" else object)
    for place, values in columns.items():
        X[:, place] = values
    return X
