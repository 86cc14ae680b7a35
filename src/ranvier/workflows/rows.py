"""Rows with their targets and weights: what every workflow splits, fits and scores."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ranvier.data.levels import match_spellings
from ranvier.data.ordering import read_times
from ranvier.data.raw import Raw
from ranvier.data.schema import list_some
from ranvier.data.sources import take_rows
from ranvier.data.splits import first_of_each, quantile_bins
from ranvier.errors import InputError

if TYPE_CHECKING:
    from ranvier.estimators.stored import Stored

_PERIODS = 10  # Rows close in time are nearly copies, so stretches of time count as groups.


@dataclass(frozen=True)
class Rows:
    X: Any  # a data frame, a sparse matrix or an array of any shape
    y: pl.DataFrame  # one String column of labels, or columns of numbers
    weights: np.ndarray | None
    positions: np.ndarray | None = None  # in the table as given, of which rows may have been skipped
    groups: np.ndarray | None = None  # for each row, the first of its group
    times: np.ndarray | None = None  # ranks, from the earliest
    given: Any = None  # `y` as it came from Python, which is how the estimator gets it
    # Of a streamed table: whether chance chose each of these rows, and the rows that are on disk.
    drawn: np.ndarray | None = None
    stored: "Stored | None" = None

    def __len__(self) -> int:
        return self.y.height

    @property
    def n_in_all(self) -> int:
        """How many rows there are, with those on disk."""
        return len(self) + (self.stored.n_rows if self.stored else 0)

    @property
    def inner_groups(self) -> np.ndarray | None:
        """What an estimator's own splits must keep on one side."""
        return self.groups if self.times is None else quantile_bins(self.times, _PERIODS)

    def take(self, rows: np.ndarray) -> "Rows":
        parts = (getattr(self, field.name) for field in fields(self) if field.name != "stored")
        kept: list[Any] = [None if part is None else take_rows(part, rows) for part in parts]
        taken = replace(Rows(*kept), stored=self.stored.beside(rows)) if self.stored else Rows(*kept)
        return taken if taken.groups is None else replace(taken, groups=first_of_each(taken.groups))

    def in_time_order(self, column: str | None) -> "Rows":
        """With the times of an input `column`, or else of the rows' own order."""
        return replace(
            self, times=read_times(self.X[column] if column else np.arange(len(self)), column or "")
        )

    def where(self, mask: np.ndarray) -> "Rows":
        return self.take(np.flatnonzero(mask))

    @cached_property
    def labels(self) -> list[str]:
        """The classes as typed; none where the targets are numbers."""
        return self.y.to_series().unique().sort().to_list() if self.y.dtypes == [pl.String] else []

    @cached_property
    def strata(self) -> np.ndarray:
        """A number for each row's class; all 0 where the targets are numbers."""
        return self.places_in(self.labels) if self.labels else np.zeros(len(self), int)

    def places_in(self, labels: Sequence[str], strict: bool = True) -> np.ndarray:
        """Of each row's class. One that is not among the `labels` is an error if `strict`, and else -1."""
        places = self.y.to_series().cast(pl.Enum(labels), strict=strict).to_physical()
        return places.cast(pl.Int64).fill_null(-1).to_numpy(writable=True)

    def numbers(self) -> dict[str, np.ndarray]:
        """Each target by name, with NaN for a blank."""
        return {column.name: column.cast(pl.Float64).to_numpy() for column in self.y}

    def as_columns(self, raw: Raw, labels: list[str]) -> list[np.ndarray]:
        """Their fields `raw` and then their targets, as `Stored` has them."""
        return [*raw.values, *([self.places_in(labels, strict=False)] if labels else self.numbers().values())]

    def label_like(self, typed: str, option: str) -> str:
        """The class that the user means by `typed`."""
        [place] = match_spellings([typed], self.labels)
        if place < 0:
            raise InputError(f"{option} names {typed!r}, but the classes are {list_some(self.labels, 12)}.")
        return self.labels[place]
