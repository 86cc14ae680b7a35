"""The encoded training rows, and what the search wants to know about them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ranvier.data.links import Link
from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples, Inputs
from ranvier.solvers.problem import Windows

_FEWEST_PARTS = 5
# More held-out rows, or scores for them, would add time and tell nothing new.
_MOST_HELD_ROWS, _MOST_HELD_SCORES = 20_000, 2_000_000
# Relevance is judged on evenly spaced rows that hold about this many values.
_SAMPLED_VALUES = 10_000_000
_THIN_FROM_WIDTH, _THIN_BELOW_SHARE = 64, 0.3


@dataclass(frozen=True, eq=False)
class Table:
    examples: Examples  # in float32
    n_outputs: int
    link: Link
    groups: np.ndarray  # for each row, the first of those that must stay on one side of a split
    weight_unit: float  # the sample weight that a row weight of 1 stands for
    stored: Callable[[np.ndarray], Windows] | None = None  # the rows on disk that go with some of these

    @cached_property
    def rows(self) -> np.ndarray:
        """Those with any weight."""
        weights = self.examples.weights
        return np.arange(self.groups.size) if weights is None else np.flatnonzero(weights)

    @property
    def n_rows(self) -> int:
        return self.rows.size

    @cached_property
    def n_in_all(self) -> int:
        """How many rows there are, with those on disk."""
        return self.n_rows + (self.stored(self.rows).n_rows if self.stored else 0)

    @cached_property
    def n_groups(self) -> int:
        return int(np.count_nonzero(np.bincount(self.groups[self.rows])))

    @property
    def n_inputs(self) -> int:
        return self.examples.inputs.shape[1]

    @cached_property
    def filled_per_row(self) -> float:
        """All the inputs count, unless they are many and mostly zero."""
        inputs = self.examples.inputs
        filled = max(int(np.count_nonzero(inputs.values)) / self.groups.size, 1)
        is_thin = self.n_inputs >= _THIN_FROM_WIDTH and filled < _THIN_BELOW_SHARE * self.n_inputs
        return filled if inputs.sparse or is_thin else self.n_inputs

    @property
    def has_classes(self) -> bool:
        return self.link != "identity"

    @cached_property
    def precise(self) -> Examples:
        """The examples in float64."""
        inputs, targets, loss, _, weights = self.examples
        inputs = inputs._replace(values=inputs.values.astype(float))
        weights = None if weights is None else weights.astype(float)
        return Examples(inputs, targets.astype(float), loss, weights=weights)

    @cached_property
    def means(self) -> np.ndarray:
        """Of what each output should give."""
        targets, weights = self.examples.targets[self.rows], self.weights(self.rows)
        if self.examples.loss is Loss.softmax:
            return np.bincount(targets[:, 0].astype(int), weights, self.n_outputs) / weights.sum()
        return weights @ np.nan_to_num(targets) / (weights @ ~np.isnan(targets)).clip(1e-300)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each target's range, widened by half on either side."""
        targets = self.examples.targets[self.rows]
        low, high = np.fmin.reduce(targets, initial=0), np.fmax.reduce(targets, initial=0)
        return low - (high - low) / 2, high + (high - low) / 2

    def weights(self, rows: np.ndarray) -> np.ndarray:
        weights = self.examples.weights
        return np.ones(rows.size) if weights is None else weights[rows].astype(float)

    def wanted(self, rows: np.ndarray) -> np.ndarray:
        """What each output should give, with NaN for a blank."""
        targets = self.examples.targets[rows]
        is_number = self.examples.loss is Loss.softmax
        return (targets == np.arange(self.n_outputs) if is_number else targets).astype(float)

    def parts(self, fewest: int, random: np.random.Generator) -> np.ndarray:
        """For each of `rows`, the part it is held out in. Classes are spread evenly; copies stay together."""
        most_rows = min(_MOST_HELD_ROWS, _MOST_HELD_SCORES / self.n_outputs)
        count = max(fewest, _FEWEST_PARTS, math.ceil(self.n_rows / most_rows))
        firsts = random.permutation(np.flatnonzero(np.bincount(self.groups[self.rows])))
        if self.has_classes:
            firsts = firsts[np.argsort(self.examples.targets[firsts, 0], kind="stable")]
        parts = np.zeros(self.groups.size, np.int32)
        parts[firsts] = np.arange(firsts.size) % min(count, firsts.size)
        return parts[self.groups[self.rows]]

    @cached_property
    def _matrix(self) -> Any:
        return self.examples.inputs.matrix()

    def inputs(self, rows: np.ndarray) -> Inputs:
        return Inputs.of(self._matrix[rows])

    def values(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Some inputs of some rows, as a dense matrix."""
        if self.examples.inputs.sparse:
            return self._matrix[rows][:, columns].toarray()
        return self._matrix[np.ix_(rows, columns)]

    def relevance(self, rows: np.ndarray) -> np.ndarray:
        """How well each input, or its square, explains the targets of `rows`. Chance gives about 1."""
        stored_per_row = self.examples.inputs.values.size / self.groups.size
        rows = rows[:: int(rows.size * (stored_per_row + self.n_outputs)) // _SAMPLED_VALUES + 1]
        wanted = np.ma.masked_invalid(self.wanted(rows))
        wanted = (wanted - wanted.mean(axis=0)).filled(0)
        wanted /= np.sqrt((wanted**2).mean(axis=0).sum()) or 1

        def explained(matrix: Any) -> np.ndarray:
            spread = (matrix * matrix).sum(axis=0) - matrix.sum(axis=0) ** 2 / rows.size
            shared = ((matrix.T @ wanted) ** 2).sum(axis=1)
            return np.divide(shared, spread, out=np.zeros_like(shared), where=spread > 1e-9)

        matrix = self._matrix[rows].astype(float)
        return np.maximum(explained(matrix), explained(matrix * matrix) / 2)
