"""Instructions that Python has no words for: atomics, yielding the core, the floating-point mode."""

import os

from llvmlite import ir
from numba.core import cgutils

from ranvier.engine.host import TRIPLE, VECTORS
from ranvier.engine.simd import I32, I64, Address, Index, Vector, call, emitted

_X86 = TRIPLE.startswith("x86")
_FLUSH_DENORMALS = 0x8040  # the flush-to-zero and denormals-are-zero bits of MXCSR


@emitted
def atomic_read(place: Address) -> Index:
    return Index(place.builder, place.builder.load_atomic(place.value, "acquire", 8))


@emitted
def atomic_increment(place: Address) -> None:
    place.builder.atomic_rmw("add", place.value, I64(1), "release")


@emitted
def claim(place: Address, ticket: Index) -> Index:
    """Move `place` from `ticket` to `ticket` + 1. Gives 1 to the one thread that did, and 0 to others."""
    builder = place.builder
    outcome = builder.cmpxchg(place.value, ticket.value, (ticket + 1).value, "acquire", "acquire")
    return Index(builder, builder.zext(builder.extract_value(outcome, 1), I64))


@emitted
def yield_core(anything: Index) -> None:
    call(anything.builder, "SwitchToThread" if os.name == "nt" else "sched_yield", I32)


def inverse_root(square: Vector, offset: Vector) -> Vector:
    """1 / (sqrt(square) + offset). In float32 under AVX-512 it is right to 2 parts in 10,000.

    Estimates take a third of the time of the exact root and quotient, which is most of an Adam step.
    """
    if VECTORS.width != 64 or square.bits != 32:
        return 1 / (square.sqrt() + offset)

    def estimate(name: str, of: Vector) -> Vector:
        arguments = of.value, of.value, ir.IntType(16)(-1)
        return of.like(call(of.builder, f"llvm.x86.avx512.{name}14.ps.512", of.value.type, *arguments))

    return estimate("rcp", estimate("rcp", estimate("rsqrt", square)) + offset)


def _mode_register(builder: ir.IRBuilder, instruction: str, value: ir.Value) -> ir.Value:
    slot = cgutils.alloca_once_value(builder, value)
    call(builder, f"llvm.x86.sse.{instruction}", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
    return builder.load(slot)


@emitted
def flush_denormals(anything: Index) -> Index:
    """Treat denormals as zero on this thread, and give the mode to restore.

    Adam's moments decay into them on inputs that are mostly zero, and x86 handles them very slowly.
    """
    if not _X86:
        return anything
    builder = anything.builder
    mode = _mode_register(builder, "stmxcsr", I32(0))
    _mode_register(builder, "ldmxcsr", builder.or_(mode, I32(_FLUSH_DENORMALS)))
    return Index(builder, builder.zext(mode, I64))


@emitted
def restore_mode(mode: Index) -> None:
    if _X86:
        _mode_register(mode.builder, "ldmxcsr", mode.builder.trunc(mode.value, I32))
