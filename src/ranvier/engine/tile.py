"""The register tile that every product is made of.

Each result is summed in the order of k whatever tile holds it, and a term that is left out is zero. So
with finite operands it depends neither on the form of product nor on how the rows were shared out.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from ranvier.engine.host import VECTORS
from ranvier.engine.jit import fused
from ranvier.engine.pointers import Pointer
from ranvier.engine.simd import Address, Index, Variable

# The tile's sums, one row of the right operand and one number of the left fill the registers.
TILE_ROWS = 6
TILE_HEIGHTS = (1, 2, 4, TILE_ROWS)
TILE_VECTORS = 4 if VECTORS.registers >= 32 else 2
# An operand larger than this is unlikely to be in the second cache still.
CACHED_NUMBERS = 32_768


class Product(NamedTuple):
    """out = start + left @ right, where left[i, k] lies at i * left_row + k * left_step.

    Rows of `right` and `out` lie `stride` apart, and are padded to whole vectors. A `start_row` of 0 adds
    the same row, such as a bias, to every result. Sizes are integers, or in emitted code `Index`es.
    """

    left: Pointer
    left_row: Any
    left_step: Any
    right: Pointer
    start: Pointer
    start_row: Any
    out: Pointer
    stride: Any
    rows: Any
    depth: Any
    columns: Any


@fused
def block_of(whole: Product, row: int, k: int, column: int, rows: int, depth: int) -> Product:
    """The block that starts there. Past the first k, it adds to what the blocks before it have summed."""
    out = whole.out + (row * whole.stride + column)
    start, start_row = whole.start + (row * whole.start_row + column), whole.start_row
    if k:
        start, start_row = out, whole.stride
    left = whole.left + (row * whole.left_row + k * whole.left_step), whole.left_row, whole.left_step
    right = whole.right + (k * whole.stride + column)
    return Product(*left, right, start, start_row, out, whole.stride, rows, depth, whole.columns - column)


@fused
def next_width(vectors: int, most: int) -> int:
    """Two middling tiles are quicker than a full one and a sliver."""
    return vectors if vectors <= most else min((vectors + 1) // 2, most)


@fused
def next_height(rest: int) -> int:
    """Of the first tile for `rest` rows: one of `TILE_HEIGHTS`."""
    return TILE_ROWS if rest >= TILE_ROWS and rest != 8 else 4 if rest >= 4 else min(rest, 2)


def emit_tile(
    left: list[Address],
    left_column: Callable[[Index], Index],
    right_row: Callable[[Index], Address],
    terms: AbstractContextManager[Index],
    start: list[Address],
    out: list[Address],
    vectors: int,
    coming: Callable[[Index], Address] | None = None,
) -> None:
    """`terms` is a loop over k. With 0 `vectors` it works on half of one, which is quicker on some cores."""
    lanes = out[0].lanes if vectors else out[0].lanes // 2
    offsets = [vector * lanes for vector in range(max(vectors, 1))]
    sums = [[Variable((row + offset).load(lanes)) for offset in offsets] for row in start]
    with terms as k:
        right, column = right_row(k), left_column(k)
        if coming:
            coming(k).prefetch(cache=2)
        factors = [(right + offset).load(lanes) for offset in offsets]
        for row, row_sums in zip(left, sums, strict=True):
            number = (row + column).load_one(lanes)
            for total, factor in zip(row_sums, factors, strict=True):
                total.value += number * factor
    for row, row_sums in zip(out, sums, strict=True):
        for offset, total in zip(offsets, row_sums, strict=True):
            (row + offset).store(total.value if vectors else total.value.widened())


def emit_rows(
    block: Product,
    rows: Sequence[Index | int],
    terms: AbstractContextManager[Index],
    vectors: int,
    coming: Callable[[Index], Address] | None = None,
) -> None:
    """The tile for some rows of a block."""
    left, start, out = (
        [first + step * row for row in rows]
        for first, step in (
            (block.left, block.left_row),
            (block.start, block.start_row),
            (block.out, block.stride),
        )
    )
    emit_tile(
        left,
        lambda k: k * block.left_step,
        lambda k: block.right + k * block.stride,
        terms,
        start,
        out,
        vectors,
        coming,
    )
