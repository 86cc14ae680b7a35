"""Rows read as numbers and codes, before any encoding."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ranvier.data.scaling import Summary
from ranvier.data.schema import Field, Schema
from ranvier.data.sources import float_blocks, is_sparse, is_table
from ranvier.errors import InputError


@dataclass(frozen=True, eq=False)
class Raw:
    """A source read as numbers: a matrix, or one array for each field of its schema."""

    values: Any
    n_rows: int
    schema: Schema | None

    @classmethod
    def of(cls, X: Any, schema: Schema | None) -> "Raw":
        return cls(schema.read(X.toarray() if is_sparse(X) else X) if schema else X, X.shape[0], schema)

    @cached_property
    def summary(self) -> Summary:
        """With every row counted once. Copy it before adding to it."""
        return summarise(self, None, Summary.empty(self.n_fields))

    def matrix(self) -> np.ndarray:
        """All of it as one float64 array."""
        if is_sparse(self.values):
            return self.values.toarray()
        return np.vstack([block for _, block in float_blocks(self.values, self.n_rows)])

    def every(self, step: int) -> np.ndarray:
        """Every `step`-th row, as one float64 array."""
        values = (
            [field[::step] for field in self.values] if isinstance(self.values, list) else self.values[::step]
        )
        return replace(self, values=values, n_rows=-(-self.n_rows // step)).matrix()

    def column(self, position: int) -> np.ndarray:
        if isinstance(self.values, list):
            return self.values[position]
        return (
            self.values[:, [position]].toarray()[:, 0] if is_sparse(self.values) else self.values[:, position]
        )

    def of_fields(self, positions: np.ndarray) -> "Raw":
        """Some of the fields, which no schema then describes."""
        values = self.values
        chosen = [values[at] for at in positions] if isinstance(values, list) else values[:, positions]
        return Raw(chosen, self.n_rows, None)

    @property
    def n_fields(self) -> int:
        return len(self.values) if isinstance(self.values, list) else self.values.shape[1]

    @property
    def n_inputs(self) -> int:
        """How many network inputs these fields make, apart from flags for blanks."""
        return sum(len(field.levels) or 1 for field in self.schema.fields) if self.schema else self.n_fields

    @classmethod
    def infer(cls, X: Any, schema: Schema | None = None) -> "Raw":
        """Read training rows, as `as_source` gives them, by `schema` or else by their own."""
        if schema is None and is_table(X):
            schema = Schema.infer(X)
        if schema:
            schema.require_fields()
        return cls.of(X, schema)


def field_at(schema: Schema | None, position: int) -> Field:
    return schema.fields[position] if schema else Field(f"x{position}", f"x{position}")


def require_finite(field: Field, values: np.ndarray) -> None:
    if np.isinf(values).any():
        raise InputError(
            f"Column {field.name!r} contains infinity. Replace it with a number or a blank (NaN)."
        )


def summarise(raw: Raw, weights: np.ndarray | None, summary: Summary) -> Summary:
    weights = np.ones(raw.n_rows) if weights is None else weights
    if is_sparse(raw.values):
        summary.add_sparse(raw.values, weights)
    else:
        for rows, block in float_blocks(raw.values, raw.n_rows):
            summary.add_rows(block, weights[rows])
    for position in np.flatnonzero((summary.low == -np.inf) | (summary.high == np.inf)).tolist():
        require_finite(field_at(raw.schema, position), raw.column(position))
    return summary
