"""Products that skip the zeros of their left operand, whether it is stored sparse or in full.

A tile is then one row high. It loads a vector for each multiply-add, which costs little more than the
dense tile while the right operand stays in the first cache.
"""

from llvmlite import ir

from ranvier.engine.host import VECTORS, VECTORS_PER_LINE
from ranvier.engine.jit import fused, kernel
from ranvier.engine.pointers import Pointer, stack_integers
from ranvier.engine.simd import (
    I64,
    Address,
    Index,
    Variable,
    cases,
    emitted,
    lanes_of,
    loop,
    set_bits,
    spread,
    when,
)
from ranvier.engine.tile import CACHED_NUMBERS, Product, block_of, emit_rows, emit_tile, next_width

_VECTORS = 8
# A lone row reads each weight once, and does so faster in longer runs.
_LONE_VECTORS = VECTORS.registers // 2
# A row's terms are marked in the bits of one integer. A span of a tile's width fits the first cache.
_BITS, _MARKED_ROWS = 64, 256
_SPAN = 48 if VECTORS.width == 64 else _BITS
_SHALLOW, _SHARE_PER_VECTOR = 16, 0.1


@emitted
def _sparse_tile(
    values: Address,
    indices: Address,
    count: Index,
    right: Address,
    stride: Index,
    start: Address,
    out: Address,
    vectors: Index,
) -> None:
    for width in cases(vectors, range(1, _VECTORS + 1)):
        emit_tile(
            [values],
            lambda k: k,
            lambda k: right + (indices + k).load_index() * stride,
            loop(count),
            [start],
            [out],
            width,
        )


@kernel
def sparse_product(
    values: Pointer,
    indices: Pointer,
    count: int,
    right: Pointer,
    stride: int,
    start: Pointer,
    out: Pointer,
    columns: int,
) -> None:
    """One row: out = start + the sum of values[k] * right[indices[k]]."""
    lanes = lanes_of(out)
    column = 0
    while column < columns:
        vectors = next_width((columns - column + lanes - 1) // lanes, _VECTORS)
        _sparse_tile(values, indices, count, right + column, stride, start + column, out + column, vectors)
        column += vectors * lanes


@emitted
def _count_nonzeros(values: Address, count: Index) -> Index:
    found = Variable(count.like(0))
    with loop(count, values.lanes) as at:
        found.value += (values + at).load().nonzero_bits().bit_count()
    return found.value


@fused
def skipping_pays(product: Product) -> bool:
    """Judged by the first contiguous run of the left operand. The wider a tile, the fewer zeros it needs."""
    if product.depth <= _SHALLOW or product.rows == 1:  # One row's dense tile is no better.
        return product.depth > _SHALLOW and product.left_step == 1
    lanes, run = lanes_of(product.left), product.depth if product.left_step == 1 else product.rows
    vectors = min((product.columns + lanes - 1) // lanes, _VECTORS)
    return vectors > 1 and _count_nonzeros(product.left, run) < run * (vectors - 1) * _SHARE_PER_VECTOR


@emitted
def _mark_rows(block: Product, marks: Address) -> None:
    """Bit k of a row's mark says that its term k is not zero."""
    with loop(block.rows) as row:
        mark = Variable(row.like(0))
        with loop(block.depth, block.left.lanes) as k:
            mark.value |= (block.left + row * block.left_row + k).load().nonzero_bits() << k
        (marks + row).store_one(mark.value & (row.like(2) << block.depth - 1) - 1)


@emitted
def _mark_columns(block: Product, marks: Address) -> None:
    """The same where the operand is transposed, so that each lane is a row."""
    builder, lanes = marks.builder, block.left.lanes
    with loop(block.rows, lanes) as row:
        found = Variable(Index(builder, ir.VectorType(I64, lanes)(None)))
        with loop(block.depth) as k:
            is_term = (block.left + k * block.left_step + row).load().is_nonzero()
            marked = found.value | Index(builder, spread(builder, (k.like(1) << k).value, lanes))
            found.value = Index(builder, builder.select(is_term, marked.value, found.value.value))
        (marks + row).store(found.value)


@emitted
def _marked_tiles(
    block: Product, marks: Address, vectors: Index, coming: Address, coming_rows: Index
) -> None:
    lanes = block.out.lanes
    for width in cases(vectors, sorted({*range(1, _VECTORS + 1), _LONE_VECTORS})):
        with loop(block.rows) as row:
            with when(coming_rows - row):
                for offset in range(0, width * lanes, lanes * VECTORS_PER_LINE):
                    (coming + row * block.stride + offset).prefetch(cache=2)
            emit_rows(block, [row], set_bits((marks + row).load_index()), width)


@kernel
def multiply_skipping(product: Product, wanted: Pointer, plane: int) -> None:
    """`matmul.multiply_and_fetch`, for a left operand whose rows or columns are contiguous."""
    lanes, marks = lanes_of(product.out), stack_integers(_MARKED_ROWS)
    stride, depth, columns = product.stride, product.depth, product.columns
    for row in range(0, product.rows, _MARKED_ROWS):
        height, k, turn = min(product.rows - row, _MARKED_ROWS), 0, 0
        while k < depth:
            span = depth - k if depth - k <= _BITS else _SPAN
            strip = block_of(product, row, k, 0, height, span)
            if product.left_step == 1:
                _mark_rows(strip, marks)
            else:
                _mark_columns(strip, marks)
            # Each row of the result fetches a row: of a plane, or else of the next span.
            coming, coming_rows = strip.right + span * stride, 0
            if plane:
                coming, coming_rows = wanted + turn * plane, height * (turn < 3 and plane > CACHED_NUMBERS)
            elif depth * stride > CACHED_NUMBERS and height > 1:
                coming_rows = min(depth - k - span, _SPAN)
            column = 0
            while column < columns:
                rest = (columns - column + lanes - 1) // lanes
                vectors = (
                    _LONE_VECTORS if height == 1 and rest >= _LONE_VECTORS else next_width(rest, _VECTORS)
                )
                block = block_of(strip, 0, 0, column, height, span)
                _marked_tiles(block, marks, vectors, coming + column, coming_rows)
                column += vectors * lanes
            k, turn = k + span, turn + 1
