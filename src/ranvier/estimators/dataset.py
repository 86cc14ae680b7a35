"""The rows given to `fit`."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ranvier.data.encoder import Raw
from ranvier.data.sources import as_source, take_rows
from ranvier.data.targets import distinct_labels
from ranvier.errors import DataWarning, InputError
from ranvier.estimators.answers import Answers, read_weights

_MERGE_UP_TO_VALUES = 20_000


class Dataset(NamedTuple):
    """The rows that count: those with a target, and a weight above zero."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    names: tuple[str, ...]

    @classmethod
    def read(
        cls, X: Any, y: Any, sample_weight: Any, read_answers: Callable[[Any, int], Answers]
    ) -> "Dataset":
        X = as_source(X)
        values, known, names = read_answers(y, X.shape[0])
        weights = read_weights(sample_weight, X.shape[0])
        present = known if weights is None else known & (weights > 0)
        if not present.any():
            raise InputError("Input y contains NaN or another blank in every row that has any weight.")
        if not known.all():
            warnings.warn(
                f"{np.count_nonzero(~known):,} of {known.size:,} rows have no target, and are skipped.",
                DataWarning,
                stacklevel=4,
            )
        dataset = cls(X, values, weights, names)
        return dataset if present.all() else dataset.take(np.flatnonzero(present))

    def take(self, rows: np.ndarray) -> "Dataset":
        weights = None if self.weights is None else read_weights(self.weights[rows], rows.size)
        return Dataset(take_rows(self.X, rows), self.y[rows], weights, self.names)


def merge_duplicates(raw: Raw, data: Dataset) -> tuple[Raw, Dataset]:
    """Sort a small table's rows, and make one of those that repeat, with their weights added.

    A full-batch solver magnifies rounding, so only in this form do a weight of 2 and a repeated row,
    or the same rows in another order, give the very same model.
    """
    if raw.n_rows * raw.n_fields > _MERGE_UP_TO_VALUES:
        return raw, data
    matrix = raw.matrix()
    keys = np.column_stack([matrix, data.y if data.y.ndim == 2 else distinct_labels(data.y)[1]])
    _, rows, groups = np.unique(
        np.nan_to_num(keys, nan=np.inf), axis=0, return_index=True, return_inverse=True
    )
    weights = read_weights(np.bincount(groups, data.weights), rows.size)
    return Raw(matrix[rows], rows.size, raw.schema), data._replace(y=data.y[rows], weights=weights)
