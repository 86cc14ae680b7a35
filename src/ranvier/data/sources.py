"""The forms that inputs arrive in: arrays, sparse matrices and tables."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from ranvier.data.cells import is_frame
from ranvier.errors import InputError

# Raw values pass through float64 in blocks that stay in the cache.
_BLOCK_VALUES = 2**15


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # If SciPy is not loaded, X cannot be one of its matrices.
    return sparse is not None and sparse.issparse(X)


def is_table(X: Any) -> bool:
    """Whether `X`, as `as_source` gives it, needs a schema to be read as numbers."""
    return X.dtype.kind not in "biuf" if isinstance(X, np.ndarray) else not is_sparse(X)


def as_source(X: Any) -> Any:
    """`X` as a frame, a 2-D array or a canonical float64 CSR matrix. The original is never changed."""
    if type(X) is not np.ndarray and not is_sparse(X) and not is_frame(X):
        X = _as_array(X)
    if len(X.shape) != 2:
        raise InputError(
            f"Expected 2D array, got {len(X.shape)}D array instead. Reshape your data so that each example "
            "is a row: X.reshape(-1, 1) for a single column, X.reshape(1, -1) for a single row."
        )
    for count, what in zip(X.shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise InputError(f"Found 0 {what}(s) (shape={X.shape}) while a minimum of 1 is required.")
    if (isinstance(X, np.ndarray) or is_sparse(X)) and X.dtype.kind == "c":
        raise InputError("Complex data not supported. Give the real and imaginary parts as two columns.")
    if is_sparse(X):
        X = sys.modules["scipy.sparse"].csr_array(X, dtype=np.float64)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        if X.nnz and not 0 <= X.indices.min() <= X.indices.max() < X.shape[1]:
            raise InputError("The sparse matrix has entries outside its own shape.")
    return X


def unmasked(X: np.ma.MaskedArray) -> np.ndarray:
    """With NaN for each masked value."""
    return np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)


def _as_array(X: Any) -> np.ndarray:
    if np.ma.isMaskedArray(X):
        return unmasked(X)
    try:
        array = np.asarray(X)
    except ValueError:
        raise InputError("The rows of X must all have the same length.") from None
    if array.ndim == 0 and array.dtype.kind in "OU":
        raise InputError(
            f"X must be an array, a sparse matrix or a data frame; got a {type(X).__name__}. "
            "Read a file with read_table, and collect a lazy frame."
        )
    # NumPy would turn the numbers in mixed rows into text.
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """The given rows of a source, or of one column of a frame."""
    if isinstance(X, np.ndarray) or is_sparse(X):
        return X[rows]
    import narwhals as nw

    return nw.from_native(X, eager_only=True, allow_series=True)[rows].to_native()


def float_blocks(
    fields: np.ndarray | list[np.ndarray], stop: int, first: int = 0
) -> Iterator[tuple[slice, np.ndarray]]:
    """A matrix, or a list of its columns, as C-ordered float64 blocks of the rows `first` to `stop`."""
    by_column = isinstance(fields, list)
    width = len(fields) if isinstance(fields, list) else fields.shape[1]
    # Each column of a block is one NumPy call, so wide tables need taller blocks.
    height = max(_BLOCK_VALUES // width, 1024 if by_column else 1)
    for start in range(first, stop, height):
        rows = slice(start, min(start + height, stop))
        block = np.array([field[rows] for field in fields], np.float64).T if by_column else fields[rows]
        yield rows, np.require(block, np.float64, ["C", "A"])
