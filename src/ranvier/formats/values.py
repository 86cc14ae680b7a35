"""Values of no declared type, such as parameters and labels, as JSON that gives back the same types."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ranvier import limits
from ranvier.errors import InputError
from ranvier.network.image_layers import AveragePool, Convolution, MaxPool
from ranvier.network.layers import Dense

TAG = "$kind"

_PLAIN = {type(None), bool, int, float, str}
_LAYERS = {layer.__name__: layer for layer in (AveragePool, Convolution, Dense, MaxPool)}
_DTYPE = re.compile(r"\|(b1|i1|u1|O|S[1-9]\d*)|<([iuf][248]|U[1-9]\d*|[Mm]8\[[A-Za-z]{1,2}\])|T")
# A text dtype may be wider than its longest item, but each prediction is as wide, so not without bound.
_SPARE_CHARACTERS = 1024
# A file may hold any number of undeclared arrays, so each must stay near the size of its own text.
_WIDEST_UNDECLARED_ITEM = 64
_WIDEST_INTEGER_BITS = 128


def to_json(value: Any) -> Any:
    """`value` as JSON, with a tagged object for whatever JSON has no word for."""
    if type(value) is float and not math.isfinite(value):
        return {TAG: "float", "text": repr(value)}
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.generic):
        return {**array_to_json(np.array([value])), TAG: "scalar"}
    if isinstance(value, np.ndarray):
        is_narrow = value.ndim == 1 and value.itemsize <= _WIDEST_UNDECLARED_ITEM
        return array_to_json(value) if is_narrow else to_json(value.tolist())
    if isinstance(value, bytes):
        return {TAG: "bytes", "text": value.hex()}
    if type(value) in _LAYERS.values():
        return {TAG: "layer", "name": type(value).__name__, "fields": to_json(vars(value))}
    if isinstance(value, Mapping):
        if TAG not in value and all(type(key) is str for key in value):
            return {key: to_json(item) for key, item in value.items()}
        return {TAG: "dict", "items": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, Collection) and not isinstance(value, str):
        items = [to_json(item) for item in value]
        return {TAG: "tuple", "items": items} if isinstance(value, tuple) else items
    raise InputError(f"A file cannot hold a value of type {type(value).__name__}, such as {value!r}.")


def from_json(data: Any) -> Any:
    """The inverse of `to_json`."""
    if isinstance(data, list):
        return [from_json(item) for item in data]
    if isinstance(data, int) and data.bit_length() > _WIDEST_INTEGER_BITS:
        raise InputError(f"It holds a whole number of more than {_WIDEST_INTEGER_BITS} bits.")
    if not isinstance(data, dict):
        return data
    if TAG not in data:
        return {key: from_json(item) for key, item in data.items()}
    match data:
        case {"$kind": "float", "text": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"$kind": "bytes", "text": str(text)}:
            return bytes.fromhex(text)
        case {"$kind": "layer", "name": str(name), "fields": dict(fields)} if name in _LAYERS:
            return _LAYERS[name](**from_json(fields))
        case {"$kind": "tuple", "items": list(items)}:
            return tuple(from_json(items))
        case {"$kind": "dict", "items": list(items)}:
            return dict(from_json(items))
        case {"$kind": "array", "dtype": str(dtype), "items": list(items)}:
            return array_from_json(dtype, items, _WIDEST_UNDECLARED_ITEM)
        case {"$kind": "scalar", "dtype": str(dtype), "items": [item]}:
            return array_from_json(dtype, [item])[0]
    raise InputError(f"It holds a malformed value of kind {data[TAG]!r}.")


def array_to_json(array: np.ndarray) -> dict[str, Any]:
    """A 1-D array with its dtype. Unlike a tensor, it may hold text, dates or objects."""
    dtype = "T" if array.dtype.kind == "T" else array.dtype.str.replace(">", "<")
    if array.ndim != 1 or not _DTYPE.fullmatch(dtype):
        raise InputError(f"A file cannot hold a {array.ndim}-dimensional array of {array.dtype} here.")
    items = (array.astype(np.int64) if array.dtype.kind in "Mm" else array).tolist()
    if _is_too_wide(dtype, items):
        dtype = np.array(items, array.dtype.kind).dtype.str
    return {TAG: "array", "dtype": dtype, "items": to_json(items)}


def array_from_json(dtype: str, data: list[Any], widest: float = math.inf) -> np.ndarray:
    """The inverse of `array_to_json`, for items of at most `widest` bytes."""
    items = from_json(data)
    if (
        not _DTYPE.fullmatch(dtype)
        or not isinstance(items, list)
        or not all(map(np.isscalar, items))
        or _is_too_wide(dtype, items)
        or np.dtype(dtype).itemsize > widest
        or len(items) * np.dtype(dtype).itemsize > 4 * limits.MAX_HEADER_BYTES
    ):
        raise InputError(f"It holds a malformed array of dtype {dtype!r}.")
    return np.array(items, dtype)


def _is_too_wide(dtype: str, items: list[Any]) -> bool:
    is_text = dtype.startswith(("<U", "|S"))
    return is_text and int(dtype[2:]) > max(map(len, items), default=0) + _SPARE_CHARACTERS
