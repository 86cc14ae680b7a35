"""What one sweep over some rows is told: its settings and the memory it works on."""

from typing import Any, NamedTuple

import numpy as np

from ranvier.engine.jit import kernel
from ranvier.engine.pointers import Pointer

# How far a sweep goes with each batch. Each stage includes the ones before it.
FORWARD, SCORE, BACKWARD, LEARN = range(4)

# Weights are learned this many rows at a time, so that their gradient never leaves the cache.
# It is a multiple of the tile's height and of every vector length.
GRADIENT_ROWS = 48

SETTINGS = np.dtype(
    [
        ("stage", np.int64),
        ("batch", np.int64),
        ("parts", np.int64),  # that each phase of a step is cut into, for the threads
        ("pieces", np.int64),  # of the inputs, which the first product is summed over apart
        ("cores", np.int64),
        ("sparse", np.int64),
        ("width", np.int64),  # of the inputs
        ("plane", np.int64),  # scratch holds values, slopes, deltas and inputs this far apart
        ("weight_plane", np.int64),
        ("widest", np.int64),
        ("target_columns", np.int64),
        ("weighted", np.int64),
        ("loss", np.int64),
        ("loss_parameter", np.float64),
        ("rule", np.int64),
        ("penalty", np.float64),
        ("weight_decay", np.float64),
        ("beta_1", np.float64),
        ("beta_2", np.float64),
        ("epsilon", np.float64),
        ("clip", np.float64),
        ("paced", np.int64),
        ("dropout_share", np.float64),  # of each layer's dropout that applies
        ("seed", np.int64),  # of dropout
    ]
)

Record = Any


class Work(NamedTuple):
    settings: Record
    operations: Pointer
    n_operations: int
    tables: Pointer
    weights: Pointer
    mirror: Pointer
    values: Pointer
    slopes: Pointer
    deltas: Pointer
    batch_inputs: Pointer
    partial_sums: Pointer
    zeros: Pointer  # a row of them, then a single 1
    workspace: Pointer  # this thread's own, as is the next: for scoring, then for gradients
    cursors: Pointer  # for each sparse example the entries passed; then for each, the next one's input
    inputs: Pointer
    indices: Pointer
    starts: Pointer
    targets: Pointer
    row_weights: Pointer


@kernel
def lay_out(
    settings: Record, scratch: Pointer, first_stride: int, own_floats: Pointer, own_integers: Pointer
) -> tuple[Pointer, ...]:
    """The fields of `Work` from `values` to `cursors`. `first_stride` is the first operation's."""
    zeros = scratch + 3 * settings.plane
    partial_sums = zeros + 2 * settings.widest
    return (
        scratch,
        scratch + settings.plane,
        scratch + 2 * settings.plane,
        partial_sums + (settings.pieces - 1) * settings.batch * first_stride,
        partial_sums,
        zeros,
        own_floats,
        own_integers,
    )


@kernel
def share(total: int, grain: int, part: int, parts: int) -> tuple[int, int]:
    """Where one part of `total` things starts and ends, cut at multiples of `grain`."""
    low, high = 0, total
    if parts > 1:
        grains = (total + grain - 1) // grain
        low, high = grains * part // parts * grain, min(grains * (part + 1) // parts * grain, total)
    return low, high
