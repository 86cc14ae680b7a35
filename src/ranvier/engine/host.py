"""What the processor that Numba compiles for has to offer."""

from typing import NamedTuple

import llvmlite.binding as llvm
import numba
import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE = 64


class VectorUnit(NamedTuple):
    width: int  # bytes
    registers: int


def vector_unit(triple: str, features: str) -> VectorUnit:
    """The vector registers of a target, from its LLVM triple and feature list."""
    enabled = features.split(",")
    if "+avx512f" in enabled:
        return VectorUnit(64, 32)
    if "+avx" in enabled:
        return VectorUnit(32, 16)
    return VectorUnit(16, 32 if triple.startswith(("aarch64", "arm64")) else 16)


def _features() -> str:
    chosen = numba.config.CPU_FEATURES
    return llvm.get_host_cpu_features().flatten() if chosen is None else chosen


TRIPLE = llvm.get_process_triple()
VECTORS = vector_unit(TRIPLE, _features())
VECTORS_PER_LINE = CACHE_LINE // VECTORS.width


def lanes(dtype: DTypeLike) -> int:
    """How many numbers of this type one vector holds."""
    return VECTORS.width // np.dtype(dtype).itemsize


def aligned_zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two. One may be read past the end."""
    itemsize = np.dtype(dtype).itemsize
    block = np.zeros(size + 2 * CACHE_LINE // itemsize, dtype)
    start = -block.ctypes.data % CACHE_LINE // itemsize
    return block[start : start + size]
