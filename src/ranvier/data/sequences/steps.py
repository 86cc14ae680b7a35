"""The forms that sequences come in. docs/recurrent.md has the table."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from ranvier.data.cells import is_frame
from ranvier.data.sources import is_sparse, unmasked
from ranvier.errors import InputError

Form = Literal["one", "array", "list"]


class Steps(NamedTuple):
    """The steps of some sequences, end to end. Number i has those from bounds[i] up to bounds[i + 1]."""

    values: Any  # an array, (steps,) or (steps, columns), or a data frame
    bounds: np.ndarray
    form: Form  # in which they were given

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def is_text(self) -> bool:
        return (
            isinstance(self.values, np.ndarray) and self.values.ndim == 1 and self.values.dtype.kind in "OUST"
        )

    def alike(self, answers: np.ndarray) -> Any:
        """An answer for each step, divided up as the steps were given."""
        if self.form == "list":
            return [answers[first:end] for first, end in pairwise(self.bounds.tolist())]
        return (
            answers if self.form == "one" else answers.reshape(self.bounds.size - 1, -1, *answers.shape[1:])
        )


def bounds_of(lengths: Any) -> np.ndarray:
    return np.cumulative_sum(np.asarray(lengths), include_initial=True, dtype=np.int64)


def _one(values: Any) -> Steps:
    return Steps(values, bounds_of([values.shape[0]]), "one")


def as_steps(given: Any, name: str = "X", width: int = 1, words: bool = False) -> Steps:
    """Read one sequence or several, which are never changed.

    Where a step is known to be `width` numbers, or symbols are known to be `words`, one sequence of such
    steps needs no list around it.
    """
    if isinstance(given, str):
        return _one(np.array([given]) if words else _characters([given]))
    if is_frame(given):
        return _one(given)
    if not isinstance(given, list | tuple):
        array = _as_array(given, name)
        if array.ndim != 1 or array.dtype.kind not in "OUT":
            return _of_array(array, name, width)
        given = array.tolist()
    if not given:
        raise InputError(f"{name} must hold at least one sequence, but it is empty.")
    if all(isinstance(item, str) for item in given):
        return (
            _one(np.array(given))
            if words
            else Steps(_characters(given), bounds_of(list(map(len, given))), "list")
        )
    if not any(hasattr(item, "__len__") for item in given):
        return _of_array(_as_array(given, name), name, width)
    if all(map(is_frame, given)):
        return Steps(_stacked(given, name), bounds_of([frame.shape[0] for frame in given]), "list")
    steps = _of_list(given, name)
    if width > 1 and steps.values.ndim == 1 and (steps.lengths == width).all():
        return _one(steps.values.reshape(-1, width))
    return steps


def _characters(texts: Sequence[str]) -> np.ndarray:
    return np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<U1")


def _as_array(given: Any, name: str) -> np.ndarray:
    if np.ma.isMaskedArray(given):
        return unmasked(given)
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(
            f"The steps of a sequence in {name} must all have the same number of values."
        ) from None
    if is_sparse(given) or (array.ndim == 0 and array.dtype == object):
        raise InputError(
            f"{name} must be a sequence or a list of them: text, arrays, lists or data frames. "
            f"Got a {type(given).__name__}."
        )
    if array.dtype.kind == "U" and array is not given and (array == "nan").any():
        return np.asarray(given, object)  # NumPy turns a NaN among text into a word.
    return array


def _typed(values: np.ndarray) -> np.ndarray:
    """Objects as text or as numbers, with NaN for None. Mixed kinds, and text with blanks, stay objects."""
    if values.dtype != object:
        return values
    if not any(isinstance(value, str) for value in values.flat):
        with suppress(TypeError, ValueError):
            return values.astype(float)
    return values.astype(str) if values.ndim == 1 and set(map(type, values)) == {str} else values


def _of_array(array: np.ndarray, name: str, width: int) -> Steps:
    if array.ndim > 3:
        raise InputError(
            f"{name} has at most three axes, (sequences, steps, columns); got shape {array.shape}."
        )
    if array.ndim < 2:
        return _one(_typed(array.reshape((1, width) if array.size == width > 1 else -1)))
    if array.ndim == 2 and array.shape[1] == width:
        return _one(_typed(array[:, 0] if width == 1 else array))
    if not len(array):
        raise InputError(f"{name} must hold at least one sequence, but it is empty.")
    values = _typed(array.reshape(len(array) * array.shape[1], *array.shape[2:]))
    return Steps(values, np.arange(len(array) + 1) * array.shape[1], "array")


def _of_list(given: Sequence[Any], name: str) -> Steps:
    arrays = [_characters([item]) if isinstance(item, str) else _as_array(item, name) for item in given]
    filled = []
    for number, array in enumerate(arrays, 1):
        if array.ndim not in (1, 2):
            raise InputError(
                f"A sequence has the shape (steps,) or (steps, columns), but number {number:,} "
                f"in {name} has {array.shape}."
            )
        if len(array):
            filled.append(array[:, 0] if array.shape[1:] == (1,) else array)
    if any(array.dtype.kind in "OU" for array in filled):
        filled = [
            each.astype(object) if each.dtype.kind == "f" and np.isnan(each).all() else each
            for each in filled
        ]
    has_objects = any(array.dtype == object for array in filled)  # They may be blanks of either kind.
    kinds = {(array.shape[1:], array.dtype.kind in "UST" and not has_objects) for array in filled}
    if len(kinds) > 1:
        found = sorted(
            f"{shape[0] if shape else 1} of {'text' if text else 'numbers'}" for shape, text in kinds
        )
        raise InputError(
            f"All sequences in {name} need the same columns, but some have {found[0]} and some {found[1]}."
        )
    values = _typed(np.concatenate(filled)) if filled else np.empty(0)
    return Steps(values, bounds_of(list(map(len, arrays))), "list")


def _stacked(frames: Sequence[Any], name: str) -> Any:
    import narwhals as nw

    first, *others = (nw.from_native(frame, eager_only=True) for frame in frames)
    for number, frame in enumerate(others, 2):
        if set(frame.columns) != set(first.columns) or frame.implementation != first.implementation:
            raise InputError(
                f"All frames in {name} need the same library and columns, but number {number:,} differs."
            )
    # One frame's whole numbers may be another's fractions.
    names = first.columns
    floats = [
        column for column in names if all(frame.schema[column].is_numeric() for frame in (first, *others))
    ]
    return nw.concat(
        [frame[:, names].with_columns(nw.col(floats).cast(nw.Float64)) for frame in (first, *others)]
    ).to_native()
