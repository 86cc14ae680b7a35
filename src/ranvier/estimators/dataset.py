"""The rows given to `fit`."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ranvier.data.cells import declared_levels, is_frame, split_columns
from ranvier.data.encoder import Encoder
from ranvier.data.levels import match_spellings, merge_spellings
from ranvier.data.ordering import one_a_row, read_groups
from ranvier.data.raw import Raw
from ranvier.data.schema import Column, Schema, in_level_order, list_some
from ranvier.data.sources import as_source, take_rows
from ranvier.data.splits import copy_groups, first_of_each
from ranvier.data.targets import Decoder, distinct_labels
from ranvier.errors import DataWarning, InputError
from ranvier.estimators.answers import Answers, in_order, read_weights
from ranvier.estimators.problems import Part
from ranvier.estimators.stored import Stored
from ranvier.model import Model

_MERGE_UP_TO_VALUES = 20_000


class Dataset(NamedTuple):
    """The rows that count: those with a target, and a weight above zero."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    names: tuple[str, ...]
    stored: Stored | None = None  # the rest of a table that these are a sample of
    groups: np.ndarray | None = None  # a code for each row
    places: np.ndarray | None = None  # of these rows among those given, if any were left out

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        read_answers: Callable[[Any, int], Answers],
        groups: Any = None,
    ) -> "Dataset":
        return cls.of(as_source(X), y, sample_weight, read_answers, groups, stacklevel=5)

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        read_answers: Callable[[Any, int], Answers],
        groups: Any = None,
        stacklevel: int = 3,
    ) -> "Dataset":
        """For an `X` that has been checked already."""
        values, known, names = read_answers(y, X.shape[0])
        weights = read_weights(sample_weight, X.shape[0])
        present = known if weights is None else known & (weights > 0)
        if not present.any():
            raise InputError("Input y contains NaN or another blank in every row that has any weight.")
        if not known.all():
            warnings.warn(
                f"{np.count_nonzero(~known):,} of {known.size:,} rows have no target, and are skipped.",
                DataWarning,
                stacklevel=stacklevel,
            )
        if groups is not None:
            groups = one_a_row(read_groups(groups, "groups"), "groups", known.size)
        dataset = cls(X, values, weights, names, groups=groups)
        return dataset if present.all() else dataset.take(np.flatnonzero(present))

    def to_learn(
        self, previous: Model | None, schema: Schema | None, is_stream: bool, reader: str
    ) -> tuple[Raw, "Dataset"]:
        """The inputs and the rows as a `previous` model takes them, or else by `schema` or by their own."""
        if previous:
            return previous.encoder.read(self.X, reader), self.with_target_order(previous.decoder.names)
        return Raw.infer(self.X, stream_schema(self.X) if is_stream else schema), self

    def encoder(self, raw: Raw, scale: bool = True) -> Encoder:
        """For these rows, read as `raw`, and any stored ones."""
        return Encoder.fit(raw, self.weights, scale, self.stored.summary if self.stored else None)

    def to_balance(self, decoder: Decoder, part: Part) -> Part:
        """The rows that "balanced" class weights go by, given these as `part`."""
        return self.stored.class_weights(decoder) if self.stored and self.stored.labels else part

    def warn_of_blank_targets(self) -> None:
        if self.y.ndim == 2 and (empty := np.flatnonzero(np.isnan(self.y).all(axis=0))).size:
            which = list_some([self.names[at] if self.names else f"y{at}" for at in empty.tolist()])
            warnings.warn(
                f"Target {which} is blank in every row, and is not learned.", DataWarning, stacklevel=3
            )

    def with_target_order(self, names: tuple[str, ...]) -> "Dataset":
        """With the target columns as a model that knows them by `names` has them."""
        return self._replace(y=in_order(self.y, self.names, names))

    def take(self, rows: np.ndarray) -> "Dataset":
        weights = None if self.weights is None else read_weights(self.weights[rows], rows.size)
        groups = None if self.groups is None else self.groups[rows]
        X, places = take_rows(self.X, rows), self.as_given(rows)
        return Dataset(X, self.y[rows], weights, self.names, groups=groups, places=places)

    def as_given(self, rows: np.ndarray) -> np.ndarray:
        """Where these `rows` stood in the table that was given."""
        return rows if self.places is None else self.places[rows]

    def units(self, raw: Raw) -> np.ndarray:
        """For each row, the first of its group, or else of its copies. They stay on one side of a split."""
        return copy_groups(raw) if self.groups is None else first_of_each(self.groups)


def stream_schema(X: Any) -> Schema | None:
    """The schema of a stream's first frame, with the categories that are declared but yet to appear."""
    if not is_frame(X):
        return None

    def completed(column: Column, source: Any) -> Column:
        declared = declared_levels(source)
        if column.kind != "category" or not declared:
            return column
        found = match_spellings(declared, column.levels)
        absent = [level for level, code in zip(declared, found, strict=True) if code < 0]
        levels = {*column.levels, *merge_spellings(absent, [1] * len(absent))}
        return replace(column, levels=in_level_order(levels))

    schema = Schema.infer(X)
    return replace(schema, columns=tuple(map(completed, schema.columns, split_columns(X)[1])))


def merge_duplicates(raw: Raw, data: Dataset) -> tuple[Raw, Dataset]:
    """Sort a small table's rows, and make one of those that repeat, with their weights added.

    A full-batch solver magnifies rounding, so only in this form do a weight of 2 and a repeated row,
    or the same rows in another order, give the very same model.
    """
    if raw.n_rows * raw.n_fields > _MERGE_UP_TO_VALUES or data.groups is not None:
        return raw, data
    matrix = raw.matrix()
    keys = np.column_stack([matrix, data.y if data.y.ndim == 2 else distinct_labels(data.y)[1]])
    _, rows, groups = np.unique(
        np.nan_to_num(keys, nan=np.inf), axis=0, return_index=True, return_inverse=True
    )
    weights = read_weights(np.bincount(groups, data.weights), rows.size)
    return Raw(matrix[rows], rows.size, raw.schema), data._replace(y=data.y[rows], weights=weights)
