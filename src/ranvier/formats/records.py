"""Dataclasses as JSON and tensors, and back, driven by the annotations of their fields.

Reading builds only the classes that the annotations name, and checks each value against its annotation.
What must hold between fields is for a class's own `__post_init__` to check.
"""

from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from itertools import repeat
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from ranvier import limits
from ranvier.errors import InputError
from ranvier.formats import values
from ranvier.formats.container import Tensors
from ranvier.formats.values import TAG

# A plain `np.ndarray` field holds finite numbers. One annotated like this may hold anything.
_ANY_ARRAY = Annotated[np.ndarray, "any values"]
# Past this, not every JSON reader keeps a whole number exact. It also leaves int64 counters room to grow.
_LARGEST_INTEGER = 2**53
_TEXTS = tuple[str, ...]  # taken in bulk, as a column may have a million categories


def pack(value: Any, hint: Any, tensors: Tensors, where: str) -> Any:
    """`value`, of type `hint`, as JSON. Its arrays go into `tensors`, under names that start with `where`."""
    origin = get_origin(hint)
    if value is None or hint is Any:
        return values.to_json(value)
    if origin in (Union, UnionType):
        options = [option for option in get_args(hint) if option is not NoneType]
        return pack(value, type(value) if type(value) in options else options[0], tensors, where)
    if hint == _ANY_ARRAY and value.dtype.kind not in "biuf":
        return values.array_to_json(value)
    if hint in (np.ndarray, _ANY_ARRAY, list[float]):
        # safetensors takes an array's memory as it lies.
        tensors[where] = np.asarray(value, float if origin is list else None, order="C")
        return {TAG: "tensor", "name": where}
    if hint == _TEXTS:
        return list(map(str, value))
    if origin in (list, tuple):
        items = enumerate(zip(value, _item_hints(hint), strict=False))
        return [pack(item, item_hint, tensors, f"{where}.{at}") for at, (item, item_hint) in items]
    if origin is dict:
        return {key: pack(item, get_args(hint)[1], tensors, f"{where}.{key}") for key, item in value.items()}
    if is_dataclass(hint):
        return {TAG: type(value).__name__} | {
            name: pack(getattr(value, name), field_hint, tensors, _within(where, name))
            for name, field_hint in _field_hints(value.__class__).items()
        }
    return values.to_json(hint(value) if hint in (bool, int, float, str) else value)


def unpack(data: Any, hint: Any, tensors: Tensors, where: str) -> Any:
    """The inverse of `pack`, for data that nobody vouches for. It takes what it uses out of `tensors`."""
    origin, tag = get_origin(hint), data.get(TAG) if isinstance(data, dict) else None
    if hint is Any or (hint, tag) == (float, "float"):
        return values.from_json(data)
    if (hint, tag) == (_ANY_ARRAY, "array"):
        return values.array_from_json(data["dtype"], data["items"])
    if origin in (Union, UnionType):
        return unpack(data, _option_for(data, tag, get_args(hint)), tensors, where)
    if hint in (np.ndarray, _ANY_ARRAY, list[float]):
        _require(tag == "tensor" and data.get("name") in tensors, where)
        return _unpack_tensor(tensors.pop(data["name"]), hint, where)
    if hint == _TEXTS:
        _require(isinstance(data, list) and set(map(type, data)) <= {str}, where)
        return tuple(data)
    if origin in (list, tuple):
        _require(isinstance(data, list) and (_is_open_ended(hint) or len(data) == len(get_args(hint))), where)
        limits.require_at_most(len(data), limits.MAX_COLUMNS, f"entries in {where!r}", "")
        items = enumerate(zip(data, _item_hints(hint), strict=False))
        return origin(unpack(item, item_hint, tensors, f"{where}.{at}") for at, (item, item_hint) in items)
    if origin is dict:
        _require(isinstance(data, dict), where)
        return {key: unpack(item, get_args(hint)[1], tensors, f"{where}.{key}") for key, item in data.items()}
    if origin is Literal:
        _require(data in get_args(hint), where)
        return data
    if isinstance(hint, type) and is_dataclass(hint):
        return _unpack_record(data, tag, hint, tensors, where)
    _require(type(data) is hint or (hint, type(data)) == (float, int), where)
    _require(hint is not int or abs(data) <= _LARGEST_INTEGER, where)
    return float(data) if hint is float else data


def _unpack_tensor(array: np.ndarray, hint: Any, where: str) -> Any:
    _require(array.dtype.kind in "biuf", where)
    if hint == list[float]:
        _require(array.ndim == 1 and array.dtype == float, where)
        return array.tolist()
    if hint is np.ndarray and not np.isfinite(array).all():
        raise InputError(f"{where!r} holds numbers that are not finite.")
    return array


def _unpack_record(data: Any, tag: Any, record: type, tensors: Tensors, where: str) -> Any:
    _require(isinstance(tag, str), where)
    hints = _field_hints(record)
    if unknown := [tag] if tag != record.__name__ else sorted(data.keys() - hints.keys() - {TAG}):
        raise InputError(f"{where!r} holds {unknown[0]!r}, which may need a newer Ranvier.")
    # A file may be older than a field, which then takes its default.
    for field in fields(record):
        needed = field.init and field.default is MISSING and field.default_factory is MISSING
        _require(field.name in data or not needed, _within(where, field.name))
    return record(
        **{
            name: unpack(data[name], hints[name], tensors, _within(where, name))
            for name in hints
            if name in data
        }
    )


def _option_for(data: Any, tag: Any, options: tuple[Any, ...]) -> Any:
    """The member of a union that `data` claims to be, or else the first."""
    named = (option for option in options if option is type(data) or getattr(option, "__name__", "") == tag)
    return next(named, next(option for option in options if option is not NoneType))


@cache
def _field_hints(record: Any) -> dict[str, Any]:
    hints = get_type_hints(record, include_extras=True)
    return {field.name: hints[field.name] for field in fields(record) if field.init}


def _is_open_ended(hint: Any) -> bool:
    return get_origin(hint) is list or get_args(hint)[-1] is ...


def _item_hints(hint: Any) -> Iterator[Any]:
    return repeat(get_args(hint)[0]) if _is_open_ended(hint) else iter(get_args(hint))


def _require(condition: bool, where: str) -> None:
    if not condition:
        raise InputError(f"{where!r} is missing or of the wrong type.")


def _within(where: str, name: str) -> str:
    return f"{where}.{name}" if where else name
