"""Reading `y` and `sample_weight` in whatever form they are given."""

from typing import Any, NamedTuple

import numpy as np

from ranvier.data.cells import Text, is_frame, to_cells
from ranvier.data.sources import is_sparse
from ranvier.errors import InputError


class Answers(NamedTuple):
    values: np.ndarray  # labels (rows,), or floats (rows, targets) with NaN for a blank
    known: np.ndarray  # for each row, whether it has any answer
    names: tuple[str, ...]


def _keeping_blanks(y: Any) -> np.ndarray:
    """`y` as an array: of objects, where NumPy would lose its blanks or change its values' type for them."""
    if np.ma.isMaskedArray(y):
        return np.where(np.ma.getmaskarray(y), np.array(None), y.data.astype(object))
    try:
        array = np.asarray(y)
    except ValueError:
        raise InputError("The rows of y must all have the same length.") from None
    if array is y or array.dtype.kind not in "fU" or array.shape[1:] not in ((), (1,)):
        return array
    if not (array == "nan" if array.dtype.kind == "U" else np.isnan(array)).any():
        return array
    import narwhals as nw

    column = nw.from_native(y, eager_only=True, allow_series=True, pass_through=True)
    column = column[:, 0] if isinstance(column, nw.DataFrame) else column
    return np.array(column.to_list() if isinstance(column, nw.Series) else y, object)


def _as_array(y: Any, n_rows: int) -> tuple[np.ndarray, tuple[str, ...]]:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    names = (
        tuple(getattr(y, "column_names", None) or y.columns) if is_frame(y) else (getattr(y, "name", None),)
    )
    array = _keeping_blanks(y.toarray() if is_sparse(y) else y)
    if array.ndim not in (1, 2) or len(array) != n_rows or not array.size:
        raise InputError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {n_rows} rows, but y has shape {array.shape}."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported in y.")
    return array, names if all(isinstance(name, str) and name for name in names) else ()


def _as_floats(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "mM":
        raise InputError(
            "y must hold numbers, not dates or times. Convert it to a number of days or seconds."
        )
    if array.dtype.kind not in "biuf":
        cells = to_cells(array.ravel(), "y")
        try:
            if isinstance(cells, Text):
                cells = np.array([text or "nan" for text in cells.distinct], float)[cells.codes]
        except ValueError as error:
            raise InputError(
                f"y must hold numbers here, but {error}. For categories, use a classifier."
            ) from None
        array = cells.reshape(array.shape)
    array = array.astype(np.float64, copy=False)
    if np.isinf(array).any():
        raise InputError("Input y contains infinity. Replace it with a number or a blank (NaN).")
    return array


def read_numbers(y: Any, n_rows: int) -> Answers:
    array, names = _as_array(y, n_rows)
    values = _as_floats(array).reshape(n_rows, -1)
    return Answers(values, ~np.isnan(values).all(axis=1), names)


def read_labels(y: Any, n_rows: int) -> Answers:
    array, names = _as_array(y, n_rows)
    if array.size > n_rows:
        answers = read_numbers(array, n_rows)
        if not (np.isin(answers.values, (0, 1)) | np.isnan(answers.values)).all():
            raise InputError(
                "Unknown label type: a y of several columns is multi-label, and must hold only 0 and 1."
            )
        return answers._replace(names=names)
    labels, known = array.ravel(), np.ones(n_rows, bool)
    if labels.dtype == object and set(map(type, labels.tolist())) != {str}:
        cells = to_cells(labels, "y")
        if isinstance(cells, Text):
            known = np.array([bool(text) for text in cells.distinct])[cells.codes]
        elif (known := ~np.isnan(cells)).any():
            # Without the blanks, the labels go back to their own type.
            labels = np.array(np.where(known, labels, labels[known.argmax()]).tolist())
    if labels.dtype.kind in "mM":
        known &= ~np.isnat(labels)
    if labels.dtype.kind == "f":
        known &= ~np.isnan(_as_floats(labels))
        if (fractions := labels[known & (labels != labels.round())]).size:
            raise InputError(
                f"Unknown label type: continuous. y holds values such as {fractions[0]:g}; use a regressor, "
                "or give the classes as text."
            )
    return Answers(labels, known, names)


def in_order(values: np.ndarray, names: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    """The target columns in the order of `wanted`, if they bear the same names in another one."""
    if names == wanted or sorted(names) != sorted(wanted):
        return values
    return values[:, [names.index(name) for name in wanted]]


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """One weight a row, or None where all are 1."""
    if sample_weight is None:
        return None
    try:
        weights = np.array(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Sample weights must be numbers, but {error}.") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape {(n_rows,)}, one weight a row, got {weights.shape}.")
    if (bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise InputError(
            f"Sample weights must be finite and not negative, but row {bad[0] + 1} has {weights[bad[0]]:g}."
        )
    if not weights.any():
        raise InputError("Sample weights must contain at least one non-zero number, but all are zero.")
    return None if (weights == 1).all() else weights
