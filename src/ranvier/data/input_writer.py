"""The encoder's work on rows: standardise them, and store the inputs dense or sparse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ranvier import limits
from ranvier.data.raw import Raw
from ranvier.data.sources import float_blocks, is_sparse
from ranvier.engine import columns as kernels
from ranvier.engine.examples import Inputs
from ranvier.engine.team import TEAM

# Sparse storage is quicker when there are this many inputs, of which at most the first share is filled.
# Up to the second it is used where categories would make the inputs far larger than the table.
_SPARSE_FROM_WIDTH = 64
_SPARSE_BELOW_SHARE, _SPREAD_SPARSE_BELOW_SHARE = 0.04, 0.3
_VALUES_PER_THREAD = 2**22


@dataclass(frozen=True, eq=False)
class InputWriter:
    """The first three have an entry for each field, and then for each flag."""

    recipe: np.ndarray
    places: np.ndarray  # where it starts among the inputs
    is_code: np.ndarray
    flagged: np.ndarray
    n_inputs: int
    filled_per_row: float

    def write(self, raw: Raw, dtype: np.dtype, n_jobs: int | None) -> tuple[Inputs, np.ndarray]:
        """The inputs, and what was seen in each field: a blank or a stray value."""
        seen, width = np.zeros(self.places.size, np.int64), self.n_inputs
        if is_sparse(raw.values):
            return self._from_sparse(raw.values, dtype, seen), seen
        share = _SPREAD_SPARSE_BELOW_SHARE if width > 2 * seen.size else _SPARSE_BELOW_SHARE
        is_thin = width >= _SPARSE_FROM_WIDTH and self.filled_per_row < share * width
        return (self._compressed if is_thin else self._dense)(raw, dtype, seen, n_jobs), seen

    def _require_room(self, n_rows: int, size: int) -> None:
        limits.require_memory(
            size, f"Encoding {n_rows:,} rows as {self.n_inputs:,} inputs", "Use fewer rows."
        )

    def _standardise(
        self, block: np.ndarray, seen: np.ndarray, dtype: np.dtype, out: np.ndarray | None = None
    ) -> np.ndarray:
        """A column for each field, and then for each flag."""
        if self.flagged.size:
            block = np.hstack([block, np.isnan(block.take(self.flagged, axis=1))])
        out = np.empty(block.shape, dtype) if out is None else out
        kernels.standardise_rows[dtype](block, self.recipe, seen, out)
        return out

    def _dense(self, raw: Raw, dtype: np.dtype, seen: np.ndarray, n_jobs: int | None) -> Inputs:
        self._require_room(raw.n_rows, raw.n_rows * self.n_inputs * dtype.itemsize)
        matrix = np.zeros((raw.n_rows, self.n_inputs), dtype)
        places, is_code = self.places, self.is_code
        height = max(_VALUES_PER_THREAD // self.n_inputs, 1)

        def fill(first: int) -> np.ndarray:
            seen_here = np.zeros_like(seen)
            for rows, block in float_blocks(raw.values, min(first + height, raw.n_rows), first):
                if is_code.any():
                    kernels.spread_rows[dtype](
                        self._standardise(block, seen_here, dtype), places, is_code, matrix[rows]
                    )
                else:
                    self._standardise(block, seen_here, dtype, matrix[rows])
            return seen_here

        # Much of the time goes on the first touch of fresh memory, which threads can share.
        for seen_here in TEAM.map(fill, range(0, raw.n_rows, height), n_jobs):
            seen |= seen_here
        return Inputs.dense(matrix)

    def _compressed(self, raw: Raw, dtype: np.dtype, seen: np.ndarray, n_jobs: int | None) -> Inputs:
        size = int(raw.n_rows * self.filled_per_row) + 1
        self._require_room(raw.n_rows, size * (dtype.itemsize + 4))
        places, is_code = self.places, self.is_code
        height = max(_VALUES_PER_THREAD // places.size, 1)

        def compress(first: int) -> tuple[np.ndarray, ...]:
            count, seen_here = min(height, raw.n_rows - first), np.zeros_like(seen)
            # Room that is never touched costs nothing.
            values, indices = np.empty(count * places.size, dtype), np.empty(count * places.size, np.int32)
            starts = np.zeros(count + 1, np.int64)
            for rows, block in float_blocks(raw.values, first + count, first):
                standard, onward = self._standardise(block, seen_here, dtype), starts[rows.start - first :]
                kernels.compress_rows[dtype](standard, places, is_code, values, indices, onward)
            return values[: starts[-1]], indices[: starts[-1]], starts[1:], seen_here

        values, indices, starts = np.empty(size, dtype), np.empty(size, np.int32), [np.zeros(1, np.int64)]
        for more, more_indices, ends, seen_here in TEAM.map(compress, range(0, raw.n_rows, height), n_jobs):
            span = slice(starts[-1][-1], starts[-1][-1] + more.size)
            if span.stop > values.size:
                for array in (values, indices):
                    array.resize(span.stop + span.stop // 4, refcheck=False)
            values[span], indices[span] = more, more_indices
            starts.append(span.start + ends)
            seen |= seen_here
        end = starts[-1][-1]
        return Inputs((raw.n_rows, self.n_inputs), values[:end], indices[:end], np.concatenate(starts))

    def _from_sparse(self, matrix: Any, dtype: np.dtype, seen: np.ndarray) -> Inputs:
        from scipy import sparse

        n_rows = matrix.shape[0]
        if self.flagged.size:
            flags = matrix[:, self.flagged]
            flags.data = np.isnan(flags.data).astype(float)
            matrix = sparse.hstack([matrix, flags], format="csr").sorted_indices()
        if (centred := np.flatnonzero(self.recipe[kernels.CENTRE])).size:
            # The zeros of a centred column do not stay zero, so they need entries.
            entries = matrix.tocoo()
            rows = np.concatenate([entries.row, np.repeat(np.arange(n_rows), centred.size)])
            columns = np.concatenate([entries.col, np.tile(centred, n_rows)])
            data = np.pad(entries.data, (0, n_rows * centred.size))
            matrix = sparse.csr_array((data, (rows, columns)), shape=matrix.shape)
        indices, values = matrix.indices.astype(np.int32, copy=False), np.empty(matrix.nnz, dtype)
        kernels.standardise_entries[dtype](matrix.data, indices, self.recipe, seen, values)
        return Inputs(matrix.shape, values, indices, matrix.indptr.astype(np.int64))
