"""Vector code written as ordinary Python.

A function marked `@emitted` runs once, while Numba compiles its caller. Its arguments stand for
run-time values (a pointer is an `Address`, an integer an `Index`, a float a `Vector` with that number in
every lane), and each operation on them appends an LLVM instruction. So a Python `for` or `if` is
resolved at compile time, and `loop`, `when` and `cases` are the run-time ones.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, Generic, TypeAlias, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ranvier.engine.host import VECTORS
from ranvier.engine.pointers import PointerType

I32, I64 = ir.IntType(32), ir.IntType(64)
Condition: TypeAlias = ir.Value
Case = TypeVar("Case", bound=int)

# Fused multiply-adds are allowed. No other shortcut is, so NaN and infinity keep their meaning.
_FUSE = ("contract",)


def call(builder: ir.IRBuilder, name: str, returns: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic or a C function by name."""
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def spread(builder: ir.IRBuilder, scalar: ir.Value, count: int) -> ir.Value:
    """A vector with `scalar` in each of `count` lanes."""
    one = builder.insert_element(ir.VectorType(scalar.type, count)(ir.Undefined), scalar, I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(I32, count)(None))


class Index:
    """A 64-bit integer."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def __add__(self, other: Index | int) -> Index:
        return Index(self.builder, self.builder.add(self.value, _integer(other)))

    def __sub__(self, other: Index | int) -> Index:
        return Index(self.builder, self.builder.sub(self.value, _integer(other)))

    def __mul__(self, other: Index | int) -> Index:
        return Index(self.builder, self.builder.mul(self.value, _integer(other)))

    def __and__(self, other: Index) -> Index:
        return Index(self.builder, self.builder.and_(self.value, other.value))

    def __or__(self, other: Index) -> Index:
        return Index(self.builder, self.builder.or_(self.value, other.value))

    def __lshift__(self, other: Index | int) -> Index:
        return Index(self.builder, self.builder.shl(self.value, _integer(other)))

    def bit_count(self) -> Index:
        return Index(self.builder, self.builder.ctpop(self.value))

    def like(self, number: int) -> Index:
        return Index(self.builder, I64(number))

    def __gt__(self, other: Index | int) -> Condition:
        return self.builder.icmp_signed(">", self.value, _integer(other))

    def at_most(self, other: Index | int) -> Index:
        return Index(self.builder, self.builder.select(self > other, _integer(other), self.value))


def _integer(number: Index | int) -> ir.Value:
    return number.value if isinstance(number, Index) else I64(int(number))


class Vector:
    """As many floats as a register holds. A Python number on either side stands for all lanes."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value
        self.lanes: int = value.type.count
        self.bits = 64 if isinstance(value.type.element, ir.DoubleType) else 32

    def like(self, other: Vector | Index | float | ir.Value) -> Vector:
        """`other` as a vector of this type."""
        if isinstance(other, Vector):
            return other
        if isinstance(other, Index):
            other = spread(
                self.builder, self.builder.sitofp(other.value, self.value.type.element), self.lanes
            )
        elif not isinstance(other, ir.Value):
            other = self.value.type([float(other)] * self.lanes)
        return Vector(self.builder, other)

    def _binary(self, instruction: Callable[..., ir.Value], other: Vector | float) -> Vector:
        return self.like(instruction(self.value, self.like(other).value, flags=_FUSE))

    def __add__(self, other: Vector | float) -> Vector:
        return self._binary(self.builder.fadd, other)

    def __sub__(self, other: Vector | float) -> Vector:
        return self._binary(self.builder.fsub, other)

    def __mul__(self, other: Vector | float) -> Vector:
        return self._binary(self.builder.fmul, other)

    def __truediv__(self, other: Vector | float) -> Vector:
        return self._binary(self.builder.fdiv, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> Vector:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Vector:
        return self.like(other) / self

    def __neg__(self) -> Vector:
        return self.like(self.builder.fneg(self.value))

    def __abs__(self) -> Vector:
        return self._intrinsic("fabs")

    def __lt__(self, other: Vector | float) -> Condition:
        return self.builder.fcmp_ordered("<", self.value, self.like(other).value)

    def __gt__(self, other: Vector | float) -> Condition:
        return self.like(other) < self

    def is_number(self) -> Condition:
        return self.builder.fcmp_ordered("ord", self.value, self.value)

    def is_nonzero(self) -> Condition:
        """True for NaN too."""
        return self.builder.fcmp_unordered("!=", self.value, self.like(0).value)

    def nonzero_bits(self) -> Index:
        """A bit for each lane that is not zero."""
        bits = self.builder.bitcast(self.is_nonzero(), ir.IntType(self.lanes))
        return Index(self.builder, self.builder.zext(bits, I64))

    def sqrt(self) -> Vector:
        return self._intrinsic("sqrt")

    def plus_product(self, first: Vector, second: Vector) -> Vector:
        """Of two products in a sum, LLVM may fuse either. This picks the one that is waited for."""
        return first._intrinsic("fmuladd", second, self)

    def _intrinsic(self, name: str, *others: Vector) -> Vector:
        values = (each.value for each in (self, *others))
        return self.like(call(self.builder, f"llvm.{name}.{self.suffix}", self.value.type, *values))

    @property
    def suffix(self) -> str:
        return f"v{self.lanes}f{self.bits}"

    def where(self, condition: Condition, otherwise: Vector | float) -> Vector:
        """This vector in the lanes where `condition` holds."""
        return self.like(self.builder.select(condition, self.value, self.like(otherwise).value))

    def at_least(self, low: Vector | float) -> Vector:
        """The lane-wise maximum; a NaN here stays."""
        return self.like(low).where(self < low, self)

    def at_most(self, high: Vector | float) -> Vector:
        return self.like(high).where(self > high, self)

    def shuffle(self, other: Vector, picks: Sequence[int]) -> Vector:
        """The picked lanes of this vector and `other` laid end to end."""
        order = ir.Constant(ir.VectorType(I32, len(picks)), list(picks))
        return self.like(self.builder.shuffle_vector(self.value, other.value, order))

    def widened(self) -> Vector:
        """Twice as long, and ending in zeros."""
        return self.shuffle(self.like(0), range(2 * self.lanes))

    def first(self, count: Index) -> Condition:
        """True in the first `count` lanes."""
        builder = self.builder
        limit = spread(builder, builder.trunc(count.value, I32), self.lanes)
        return builder.icmp_signed("<", limit.type(list(range(self.lanes))), limit)


class Address:
    """A place in memory."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def __add__(self, offset: Index | int) -> Address:
        return Address(self.builder, self.builder.gep(self.value, [_integer(offset)], inbounds=True))

    @property
    def lanes(self) -> int:
        return VECTORS.width // (8 if isinstance(self.value.type.pointee, ir.DoubleType) else 4)

    def zero(self) -> Vector:
        """A vector of zeros of the type stored here."""
        return Vector(self.builder, ir.VectorType(self.value.type.pointee, self.lanes)(None))

    def _as_vectors(self, lanes: int = 0) -> ir.Value:
        kind = ir.VectorType(self.value.type.pointee, lanes or self.lanes)
        return self.builder.bitcast(self.value, kind.as_pointer())

    def load(self, lanes: int = 0) -> Vector:
        """A whole vector, unless `lanes` says otherwise."""
        return Vector(self.builder, self.builder.load(self._as_vectors(lanes), align=4))

    def store(self, vector: Vector | Index) -> None:
        self.builder.store(vector.value, self._as_vectors(vector.value.type.count), align=4)

    def load_first(self, count: Index, fill: float) -> Vector:
        """Up to `count` numbers, then `fill`. Memory past them is not touched."""
        rest = self.zero().like(fill)
        arguments = self._as_vectors(), I32(4), rest.first(count), rest.value
        return rest.like(
            call(self.builder, f"llvm.masked.load.{rest.suffix}.p0", rest.value.type, *arguments)
        )

    def store_first(self, count: Index, vector: Vector) -> None:
        arguments = vector.value, self._as_vectors(), I32(4), vector.first(count)
        call(self.builder, f"llvm.masked.store.{vector.suffix}.p0", ir.VoidType(), *arguments)

    def load_one(self, lanes: int = 0) -> Vector:
        """The number here, in every lane."""
        return Vector(self.builder, spread(self.builder, self.builder.load(self.value), lanes or self.lanes))

    def store_one(self, number: Vector | Index) -> None:
        """An integer, or the first lane alone."""
        value = number.value
        self.builder.store(
            value if isinstance(number, Index) else self.builder.extract_element(value, I32(0)), self.value
        )

    def load_index(self) -> Index:
        """The integer here."""
        return Index(self.builder, self.builder.sext(self.builder.load(self.value), I64))

    def prefetch(self, cache: int = 1) -> None:
        """Ask for the line here to be brought as near as the first or second `cache`."""
        byte = self.builder.bitcast(self.value, cgutils.voidptr_t)
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), byte, I32(0), I32(4 - cache), I32(1))


Held = TypeVar("Held", Vector, Index)


class Variable(Generic[Held]):
    """A value that changes from one turn of a `loop` to the next. It lives in a register."""

    def __init__(self, initial: Held) -> None:
        self._builder = initial.builder
        self._kind: type[Held] = type(initial)
        self._slot = cgutils.alloca_once_value(initial.builder, initial.value)

    @property
    def value(self) -> Held:
        return self._kind(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, new: Held) -> None:
        self._builder.store(new.value, self._slot)


@contextmanager
def loop(stop: Index, step: int = 1) -> Iterator[Index]:
    """Run the block for 0, step, 2 step ... below `stop`."""
    builder = stop.builder
    with cgutils.for_range_slice(builder, I64(0), stop.value, I64(step)) as (position, _):
        yield Index(builder, position)
        body_end = builder.block
    # Unrolled copies only lengthen compilation: each turn is already a whole vector or tile.
    module = builder.module
    hints = ir.MDValue(module, [], name=str(len(module.metadata)))
    hints.operands = (hints, module.add_metadata(["llvm.loop.unroll.disable"]))
    body_end.terminator.set_metadata("llvm.loop", hints)


@contextmanager
def set_bits(bits: Index) -> Iterator[Index]:
    """Run the block for the place of each bit that is set, lowest first."""
    builder, rest = bits.builder, Variable(bits)
    with loop(bits.bit_count()):
        yield Index(builder, builder.cttz(rest.value.value, ir.IntType(1)(1)))
        rest.value &= rest.value - 1


@contextmanager
def when(flag: Index) -> Iterator[None]:
    """Run the block if `flag` is positive."""
    with flag.builder.if_then(flag > 0):
        yield


def cases(chosen: Index, options: Iterable[Case]) -> Iterator[Case]:
    """Emit the body of a `for` once for each option; the one equal to `chosen` runs."""
    builder = chosen.builder
    after = builder.append_basic_block()
    switch = builder.switch(chosen.value, after)
    for option in options:
        block = builder.append_basic_block()
        switch.add_case(I64(int(option)), block)
        builder.position_at_end(block)
        yield option
        builder.branch(after)
    builder.position_at_end(after)


def emitted(function: Callable[..., Index | int | None]) -> Callable[..., Any]:
    """Make `function` callable from kernels. Floats take the type its first pointer points to."""
    returns_nothing = function.__annotations__["return"] in (None, "None")

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> ir.Value:
        kinds = signature.args[0]
        element = next((kind.dtype for kind in kinds if isinstance(kind, PointerType)), None)

        def stand_in(kind: Any, value: ir.Value) -> Any:
            if isinstance(kind, types.BaseNamedTuple):
                return kind.instance_class(*map(stand_in, kind, cgutils.unpack_tuple(builder, value)))
            if isinstance(kind, PointerType):
                return Address(builder, value)
            if isinstance(kind, types.Float):
                assert element is not None
                number = context.cast(builder, value, kind, element)
                return Vector(builder, spread(builder, number, 8 * VECTORS.width // element.bitwidth))
            return Index(builder, context.cast(builder, value, kind, types.int64))

        result = function(*map(stand_in, kinds, cgutils.unpack_tuple(builder, packed[0])))
        return context.get_dummy_value() if result is None else _integer(result)

    @wraps(function, assigned=("__name__", "__doc__"))
    def typer(_: Any, *arguments: Any) -> Any:
        return (types.none if returns_nothing else types.int64)(
            types.StarArgTuple.from_types(arguments)
        ), emit

    del typer.__wrapped__  # Numba must see the variadic signature.
    return intrinsic(typer)


@emitted
def lanes_of(pointer: Address) -> int:
    """How many of the pointer's items a vector holds, as a compile-time constant."""
    return pointer.lanes


@emitted
def prefetch(pointer: Address) -> None:
    pointer.prefetch()
