"""A dense layer for many rows, *turned*: each lane of a vector is a row, so none is idle in a narrow layer.

It sums in the order of `tile.py`, to the same bits.
"""

from ranvier.engine.activations import relu
from ranvier.engine.jit import kernel
from ranvier.engine.pointers import Pointer
from ranvier.engine.simd import Address, Index, Variable, cases, emitted, lanes_of, loop
from ranvier.engine.tile import TILE_HEIGHTS, TILE_VECTORS, next_height


@emitted
def _tile(
    weights: Address,
    stride: Index,
    source: Address,
    depth: Index,
    out: Address,
    batch: Index,
    units: Index,
    vectors: Index,
    rectified: Index,
) -> None:
    for width in cases(vectors, (1, TILE_VECTORS)):
        offsets = [vector * out.lanes for vector in range(width)]
        for height in cases(units, TILE_HEIGHTS):
            biases = [(weights + depth * stride + unit).load_one() for unit in range(height)]
            sums = [[Variable(bias) for _ in offsets] for bias in biases]
            with loop(depth) as k:
                values = [(source + k * batch + offset).load() for offset in offsets]
                for unit, totals in enumerate(sums):
                    weight = (weights + k * stride + unit).load_one()
                    for total, value in zip(totals, values, strict=True):
                        total.value += value * weight
            for unit, totals in enumerate(sums):
                for offset, total in zip(offsets, totals, strict=True):
                    result = relu(total.value)[0].where(rectified > 0, total.value)
                    (out + batch * unit + offset).store(result)


@kernel
def turned_layer(
    weights: Pointer,
    stride: int,
    source: Pointer,
    depth: int,
    out: Pointer,
    batch: int,
    units: int,
    rectified: bool,
) -> None:
    """`source` and `out` hold `batch` numbers, whole vectors, for each unit. Biases follow the weights."""
    lanes, unit = lanes_of(out), 0
    while unit < units:
        height = next_height(units - unit)
        row = 0
        while row < batch:
            vectors = TILE_VECTORS if batch - row >= TILE_VECTORS * lanes else 1
            target = out + (unit * batch + row)
            _tile(weights + unit, stride, source + row, depth, target, batch, height, vectors, rectified)
            row += vectors * lanes
        unit += height
