"""A pointer type for kernels: `p + n`, `p[n]` and `p[n] = x`, without bounds checks.

Kernels pass pointers, not arrays, because every array handed on costs a reference count that the
threads would contend for.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# For annotations: inside a kernel the value is a `PointerType`.
Pointer = Any


class PointerType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"ranvier.Pointer({dtype})")


@register_model(PointerType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer: PointerType) -> None:
        super().__init__(manager, pointer, manager.lookup(pointer.dtype).get_data_type().as_pointer())


@intrinsic
def start_of(_: Any, array: Any) -> Any:
    """A pointer to an array's first item. The caller keeps the array alive."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return PointerType(array.dtype)(array), emit


def _is_indexed(pointer: Any, offset: Any) -> bool:
    return isinstance(pointer, PointerType) and isinstance(offset, types.Integer)


@type_callable(operator.add)
def _type_add(_: Any) -> Any:
    return lambda pointer, offset: pointer if _is_indexed(pointer, offset) else None


@type_callable(operator.getitem)
def _type_read(_: Any) -> Any:
    return lambda pointer, offset: pointer.dtype if _is_indexed(pointer, offset) else None


@type_callable(operator.setitem)
def _type_write(_: Any) -> Any:
    return lambda pointer, offset, value: types.none if _is_indexed(pointer, offset) else None


@lower_builtin(operator.add, PointerType, types.Integer)
def _add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    offset = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.gep(arguments[0], [offset], inbounds=True)


@lower_builtin(operator.getitem, PointerType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.unpack_value(builder, signature.return_type, _add(context, builder, signature, arguments))


@lower_builtin(operator.setitem, PointerType, types.Integer, types.Number)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = context.cast(builder, arguments[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, _add(context, builder, signature, arguments))
    return context.get_dummy_value()


@intrinsic
def pointer_at(_: Any, address: Any, item: Any) -> Any:
    """A pointer to items of the dtype `item`. The caller keeps the memory at `address` alive."""
    pointer = PointerType(item.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, item), emit


@intrinsic(prefer_literal=True)
def stack_integers(_: Any, count: Any) -> Any:
    """Room for a constant number of 64-bit integers, which lasts until the calling kernel returns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(types.int64), count.literal_value)

    return PointerType(types.int64)(count), emit
