"""The matrix product, and its form for an image's windows."""

from ranvier.engine.host import VECTORS_PER_LINE
from ranvier.engine.jit import fused, kernel
from ranvier.engine.pointers import Pointer
from ranvier.engine.simd import Address, Index, cases, emitted, lanes_of, loop
from ranvier.engine.skipping import multiply_skipping, skipping_pays
from ranvier.engine.tile import (
    CACHED_NUMBERS,
    TILE_HEIGHTS,
    TILE_ROWS,
    TILE_VECTORS,
    Product,
    block_of,
    emit_rows,
    emit_tile,
    next_height,
    next_width,
)

# This many rows of the right operand, one tile wide, stay in the nearest caches.
DEPTH = 128


@emitted
def _tile(block: Product, vectors: Index, coming: Address, coming_step: Index) -> None:
    for width in cases(vectors, range(TILE_VECTORS + 1)):
        for height in cases(block.rows, TILE_HEIGHTS):
            # Only the larger tiles have time to spare.
            fetch = (lambda k: coming + k * coming_step) if height * width > 8 else None
            emit_rows(block, range(height), loop(block.depth), width, fetch)


@fused
def multiply(product: Product) -> None:
    multiply_and_fetch(product, product.out, 0)


@kernel
def multiply_and_fetch(product: Product, wanted: Pointer, plane: int) -> None:
    """Meanwhile fetch as much as the result from `wanted` on, in three planes; nothing if `plane` is 0.

    Each tile fetches one cache line for each k. The first few fetch the next part of a large `right`.
    """
    if skipping_pays(product):
        multiply_skipping(product, wanted, plane)
        return
    right, stride, lanes = product.right, product.stride, lanes_of(product.right)
    rows, depth, columns = product.rows, product.depth, product.columns
    line = lanes * VECTORS_PER_LINE
    is_large = depth * stride > CACHED_NUMBERS
    fetched = turn = column = 0
    while column < columns:
        vectors = next_width((columns - column + lanes - 1) // lanes, TILE_VECTORS)
        k = 0
        while k < depth:
            span = depth - k if depth - k < DEPTH + DEPTH // 2 else DEPTH
            following = (k + span) * stride + column if k + span < depth else column + vectors * lanes
            row, ahead = 0, 0 if is_large else TILE_VECTORS * lanes
            while row < rows:
                coming, coming_step = right, 0
                if ahead < TILE_VECTORS * lanes:
                    coming, coming_step = right + (following + ahead), stride
                    ahead += line
                elif plane and fetched < rows * stride:
                    coming, coming_step = wanted + (turn * plane + fetched), line
                    fetched, turn = (fetched + span * line, 0) if turn == 2 else (fetched, turn + 1)
                height = next_height(rows - row)
                block = block_of(product, row, k, column, height, span)
                _tile(block, vectors if 2 * columns > lanes else 0, coming, coming_step)
                row += height
            k += span
        column += vectors * lanes


@emitted
def _gathered_tiles(
    left: Address,
    row_places: Address,
    column_places: Address,
    right: Address,
    right_row: Index,
    start: Address,
    start_row: Index,
    out: Address,
    out_row: Index,
    rows: Index,
    depth: Index,
    vectors: Index,
) -> None:
    for width in cases(vectors, range(1, TILE_VECTORS + 1)):
        with loop(rows, TILE_ROWS) as first:
            # The last tile is filled up with its last row, which then gets the same result again.
            tile = [(first + row).at_most(rows - 1) for row in range(TILE_ROWS)]
            emit_tile(
                [left + (row_places + row).load_index() for row in tile],
                lambda k: (column_places + k).load_index(),
                lambda k: right + k * right_row,
                loop(depth),
                [start + row * start_row for row in tile],
                [out + row * out_row for row in tile],
                width,
            )


@kernel
def gathered_product(
    left: Pointer,
    row_places: Pointer,
    column_places: Pointer,
    right: Pointer,
    right_row: int,
    start: Pointer,
    start_row: int,
    out: Pointer,
    out_row: int,
    rows: int,
    depth: int,
    columns: int,
) -> None:
    """out = start + left @ right, where left[i, k] lies at row_places[i] + column_places[k].

    Rows need no padding here. One that spills into the next is overwritten, as the last columns go first.
    """
    lanes = lanes_of(out)
    end = (columns + lanes - 1) // lanes
    while end > 0:
        vectors = next_width(end, TILE_VECTORS)
        end -= vectors
        at = end * lanes
        _gathered_tiles(
            left,
            row_places,
            column_places,
            right + at,
            right_row,
            start + at,
            start_row,
            out + at,
            out_row,
            rows,
            depth,
            vectors,
        )
