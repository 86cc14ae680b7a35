"""The encoded training rows, and what members want to know about their columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples

# Statistics come from evenly spaced rows that hold about this many values.
_SAMPLED_VALUES = 20_000_000
_SAMPLED_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Table:
    examples: Examples  # in float32
    n_outputs: int
    groups: np.ndarray  # for each row, the first of those that must stay on one side of a split

    @property
    def n_rows(self) -> int:
        return self.examples.inputs.shape[0]

    @property
    def n_inputs(self) -> int:
        return self.examples.inputs.shape[1]

    @property
    def has_classes(self) -> bool:
        return self.examples.loss is not Loss.squared_error

    @cached_property
    def precise(self) -> Examples:
        """The examples in float64."""
        inputs, targets, loss, _, weights = self.examples
        inputs = inputs._replace(values=inputs.values.astype(float))
        return Examples(
            inputs, targets.astype(float), loss, 0, None if weights is None else weights.astype(float)
        )

    def weights(self, rows: np.ndarray) -> np.ndarray:
        weights = self.examples.weights
        return np.ones(rows.size) if weights is None else weights[rows].astype(float)

    def wanted(self, rows: np.ndarray) -> np.ndarray:
        """What each output should give, with NaN for a blank."""
        targets = self.examples.targets[rows]
        return (
            targets == np.arange(self.n_outputs) if self.examples.loss is Loss.softmax else targets
        ).astype(float)

    @cached_property
    def _matrix(self) -> Any:
        inputs = self.examples.inputs
        if not inputs.sparse:
            return inputs.values.reshape(inputs.shape)
        from scipy.sparse import csr_array

        return csr_array((inputs.values, inputs.indices, inputs.starts), shape=inputs.shape)

    def sample(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Some columns of some rows, as a dense matrix."""
        if self.examples.inputs.sparse:
            return self._matrix[rows][:, columns].toarray()
        return self._matrix[np.ix_(rows, columns)]

    def relevance(self, rows: np.ndarray) -> np.ndarray:
        """For each input, how well it or its square explains the targets of `rows`, in units of chance."""
        per_row = self.examples.inputs.values.size // self.n_rows + self.n_outputs
        rows = rows[:: max(rows.size * per_row // _SAMPLED_VALUES, rows.size // _SAMPLED_ROWS) + 1]
        wanted = np.ma.masked_invalid(self.wanted(rows))
        wanted = (wanted - wanted.mean(axis=0)).filled(0)
        wanted /= np.sqrt((wanted**2).mean(axis=0).sum()) or 1

        def explained(matrix: Any) -> np.ndarray:
            spread = (matrix * matrix).sum(axis=0) - matrix.sum(axis=0) ** 2 / rows.size
            shared = ((matrix.T @ wanted) ** 2).sum(axis=1)
            return np.divide(shared, spread, out=np.zeros_like(shared), where=spread > 1e-9)

        matrix = self._matrix[rows].astype(float)
        return np.maximum(explained(matrix), explained(matrix * matrix) / 2)
