"""What a table's own rows say about how far its scores can be trusted: copies, and leaks."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl

from ranvier.data.raw import Raw, field_at
from ranvier.data.schema import Schema
from ranvier.data.sources import as_source
from ranvier.data.splits import copy_groups, hash_rows
from ranvier.errors import DataWarning, InputError
from ranvier.estimators.stored import Stored
from ranvier.workflows.rows import Rows

_SAMPLED_VALUES, _SAMPLED_ROWS = 1_000_000, (60, 5000)
# A column gives the target away if it leaves no more than this share of the disagreement between rows.
_LEFT_OF_CLASSES, _LEFT_OF_NUMBERS = 0.03, 0.005
_FEWEST_DISAGREEMENTS = 12


@dataclass(frozen=True, eq=False)
class Survey:
    rows: Rows
    raw: Raw | None  # None for inputs that only the estimator understands, such as documents
    copies: np.ndarray  # see `copy_groups`

    @classmethod
    def of(cls, rows: Rows, schema: Schema | None) -> "Survey":
        raw = _as_numbers(rows, schema)
        return cls(rows, raw, copy_groups(raw) if raw else np.arange(len(rows)))

    @property
    def units(self) -> np.ndarray:
        """For each row, the first of the rows that must stay on its side of any split."""
        return self.copies if self.rows.groups is None else self.rows.groups

    def hashes(self, other: Rows | None = None) -> np.ndarray:
        """A number for each row, or each of `other`, that is the same where inputs and targets are."""
        rows = other or self.rows
        raw = self.raw and (_as_numbers(other, self.raw.schema) if other else self.raw)
        if raw is None:
            return np.arange(len(rows), dtype=np.uint64) + np.uint64(len(self.rows) * bool(other))
        # Two files may give one column different types, such as whole numbers and fractions.
        return hash_rows(raw) ^ (rows.y if rows.labels else rows.y.cast(pl.Float64)).hash_rows().to_numpy()

    def found_in(self, stored: Stored, rows: Rows) -> np.ndarray:
        """For each of `rows`, whether a stored row has the same inputs and targets."""
        found = np.zeros(len(rows), bool)
        if raw := _as_numbers(rows, stored.schema):
            wanted = hash_rows(Raw(rows.as_columns(raw, stored.labels), raw.n_rows, None))
            for hashes in stored.hashes():
                found |= np.isin(wanted, hashes)
        return found

    def leaks(self) -> list[str]:
        """The columns from which alone a target can be told almost without error.

        Sorted by such a column, neighbouring rows agree, whatever the form of the relation.
        """
        if self.raw is None or len(self.rows.X.shape) > 2:  # A pixel is not recorded after the outcome.
            return []
        wanted = int(np.clip(_SAMPLED_VALUES // self.raw.n_fields, *_SAMPLED_ROWS))
        step = -(-self.raw.n_rows // wanted)
        # Shuffled, so that the order of the file does not pass for that of a column with ties.
        order = np.random.default_rng(0).permutation(np.unique(self.copies[::step], return_index=True)[1])
        sample, found = self.raw.every(step)[order], np.zeros(self.raw.n_fields, bool)
        for target in self.rows.y[::step][order].iter_columns():
            known = target.is_not_null().to_numpy()
            places = np.argsort(sample[known], axis=0, kind="stable")
            ranks = target.drop_nulls().rank().to_numpy()  # which no outlier can dominate
            found |= _foretold(ranks, places, bool(self.rows.labels))
        fields = [field_at(self.raw.schema, at) for at in np.flatnonzero(found).tolist()]
        return list(dict.fromkeys(field.name if field.others else field.column for field in fields))


def _foretold(target: np.ndarray, orders: np.ndarray, is_class: bool) -> np.ndarray:
    """For each column of `orders`, whether rows that follow each other in it have nearly one target."""
    counts, size = np.unique_counts(target).counts, target.size
    by_chance = size - (counts**2).sum() / max(size, 1)
    if by_chance - counts.size * is_class < _FEWEST_DISAGREEMENTS:
        return np.zeros(orders.shape[1], bool)
    steps = np.diff(target.astype(float)[orders], axis=0)
    if is_class or counts.size == 2:
        unavoidable = counts.size - 1
        return np.count_nonzero(steps, axis=0) - unavoidable <= _LEFT_OF_CLASSES * (by_chance - unavoidable)
    unavoidable = (np.diff(np.sort(target)) ** 2).sum()
    return (steps**2).sum(axis=0) - unavoidable <= _LEFT_OF_NUMBERS * 2 * size * target.var()


def _as_numbers(rows: Rows, schema: Schema | None) -> Raw | None:
    X = rows.X.reshape(len(rows), -1) if len(rows.X.shape) > 2 else rows.X
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # The estimator will say.
            return Raw.infer(as_source(X), schema)
    except InputError:
        return None
