"""Rows of numbers in the forms the engine reads."""

import math
from typing import Any, NamedTuple

import numpy as np

from ranvier.engine.codes import Loss

_NO_INDICES, _NO_STARTS = np.empty(0, np.int32), np.empty(0, np.int64)


class Pixels(NamedTuple):
    """How the rows of images become inputs: (pixel - centre) * factor, with a pair for each channel."""

    centres: np.ndarray
    factors: np.ndarray
    distortion: tuple[float, ...] = ()  # for training steps only, a `warp.Distortion`


class Sequences(NamedTuple):
    """How rows make up sequences: number i has the steps from bounds[i] up to bounds[i + 1]."""

    bounds: np.ndarray
    reach: int = 0  # the most steps that a delta goes back in time; 0 is no limit
    # True where the next sequence goes on from this one, and starts as this one ended in the last sweep.
    continued: np.ndarray | None = None
    states: np.ndarray | None = None  # (sequences, units) to start from; a sweep leaves the last ones here

    def are_sound(self, n_rows: int) -> bool:
        bounds, continued = self.bounds, self.continued
        if bounds.size < 2 or (bounds[0], bounds[-1]) != (0, n_rows) or (bounds[1:] < bounds[:-1]).any():
            return False
        return continued is None or (continued.size == bounds.size - 1 and not continued[-1])


class Inputs(NamedTuple):
    """A matrix: all of it row after row, or compressed rows with ascending indices."""

    shape: tuple[int, int]
    values: np.ndarray
    indices: np.ndarray = _NO_INDICES
    starts: np.ndarray = _NO_STARTS
    pixels: Pixels | None = None  # where each row is an image, whose values may then be bytes
    sequences: Sequences | None = None  # where each row is a step in time

    @classmethod
    def dense(cls, matrix: np.ndarray) -> "Inputs":
        return cls((matrix.shape[0], matrix.shape[1]), matrix.ravel())

    @classmethod
    def of(cls, matrix: Any) -> "Inputs":
        """From what `matrix` gives."""
        if isinstance(matrix, np.ndarray):
            return cls.dense(matrix)
        indices, starts = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int64)
        return cls(matrix.shape, matrix.data, indices, starts)

    @classmethod
    def images(cls, images: np.ndarray, pixels: Pixels | None = None) -> "Inputs":
        """Of shape (n, height, width, channels), and by default taken as they are."""
        pixels = pixels or Pixels(np.zeros(images.shape[3]), np.ones(images.shape[3]))
        return cls((len(images), math.prod(images.shape[1:])), images.ravel(), pixels=pixels)

    @property
    def sparse(self) -> bool:
        return self.starts.size > 0

    @property
    def n_examples(self) -> int:
        """The number of rows, or of the sequences that they make up."""
        return self.sequences.bounds.size - 1 if self.sequences else self.shape[0]

    def check(self) -> None:
        n_rows, width = self.shape
        if self.sparse:
            ends = self.starts.size, self.starts[0], self.starts[-1], self.indices.size
            sound = (
                ends == (n_rows + 1, 0, self.values.size, self.values.size)
                and np.diff(self.starts).min() >= 0
            )
            sound = sound and self.indices.min(initial=0) >= 0 and self.indices.max(initial=0) < width
        else:
            sound = self.values.size == n_rows * width
        if not sound:
            raise ValueError(f"The arrays do not make a matrix of shape {self.shape}.")
        if self.sequences and not self.sequences.are_sound(n_rows):
            raise ValueError(f"The sequences do not divide up the {n_rows} rows.")

    def matrix(self) -> Any:
        """The same memory as a NumPy array, or a SciPy sparse one."""
        if not self.sparse:
            return self.values.reshape(self.shape)
        from scipy.sparse import csr_array

        # SciPy keeps 32-bit indices only if both arrays have them, and scikit-learn's trees take no others.
        starts = self.starts.astype(np.int32) if self.values.size < 2**31 else self.starts
        return csr_array((self.values, self.indices, starts), shape=self.shape)

    def of_columns(self, columns: np.ndarray) -> "Inputs":
        """Some columns, in rising order."""
        if columns.size == self.shape[1]:
            return self
        return Inputs.of(self.matrix()[:, columns] if self.sparse else self.matrix().take(columns, axis=1))

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Some rows, as a dense matrix."""
        return self.matrix()[rows].toarray() if self.sparse else self.matrix()[rows]


class Examples(NamedTuple):
    """Inputs with what is wanted for them, and the loss that compares the two."""

    inputs: Inputs
    targets: np.ndarray  # (rows, outputs) with NaN for a blank, or (rows, 1) class numbers for softmax
    loss: Loss
    loss_parameter: float = 0.0  # Huber's delta, the quantile, or a log loss's label smoothing
    weights: np.ndarray | None = None

    def check(self, n_outputs: int, n_answers: int | None = None) -> None:
        """The engine checks no bounds, so this is the last chance."""
        n_rows = self.inputs.shape[0] if n_answers is None else n_answers
        columns = 1 if self.loss is Loss.softmax else n_outputs
        if self.targets.shape != (n_rows, columns):
            raise ValueError(f"Targets must have shape {(n_rows, columns)}, got {self.targets.shape}.")
        if self.weights is not None and self.weights.shape != (n_rows,):
            raise ValueError(f"Weights must have shape {(n_rows,)}, got {self.weights.shape}.")
        if self.loss is Loss.softmax and not 0 <= self.targets.min() <= self.targets.max() < n_outputs:
            raise ValueError(f"Class numbers must lie from 0 to {n_outputs - 1}.")
