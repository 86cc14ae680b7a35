"""What is done to some places of a batch: gather their inputs, go forward, score, go back.

Places `first` to `first + count` of the batch hold the examples numbered in `rows[first:]`.
The passes are fused into the step loop: handing `Work` on would be a sixth of a small network's step.
"""

from ranvier.engine import dense, embedding
from ranvier.engine.activations import activate, apply_slopes, drop_out
from ranvier.engine.jit import fused
from ranvier.engine.losses import score_strip
from ranvier.engine.plan import ACTIVATE, DENSE, EMBED, SCALE, TAKE_MAPS
from ranvier.engine.pointers import Pointer
from ranvier.engine.randomness import draw
from ranvier.engine.rows import copy_turned, pad_row
from ranvier.engine.simd import lanes_of, prefetch
from ranvier.engine.work import BACKWARD, Record, Work, share

_LOOK_AHEAD = 16


@fused
def begin(work: Work, rows: Pointer, first: int, count: int, piece: int, n_rows: int) -> None:
    """Gather one piece of the inputs, and take it through any product that comes first."""
    settings, head = work.settings, work.operations[0]
    width, stride, is_product = settings.width, head.source_stride, head.kind == DENSE
    low, high = share(width, lanes_of(work.weights), piece, settings.pieces)
    for place in range(first, first + count):
        coming = rows[min(place + _LOOK_AHEAD, n_rows - 1)]
        prefetch(work.targets + coming * settings.target_columns)
        if not settings.sparse and head.kind != TAKE_MAPS:
            prefetch(work.inputs + (coming * width + low))
            if is_product:
                row = work.inputs + (rows[place] * width + low)
                pad_row(row, high - low, work.batch_inputs + (place * stride + low))
    if is_product:
        dense.forward(work, head, rows, first, count, piece, settings.pieces)


@fused
def score(work: Work, tail: Record, rows: Pointer, first: int, count: int, losses: Pointer) -> None:
    """Find losses and output deltas, a vector's worth of rows at a time: networks have few outputs."""
    settings, lanes, units, stride = work.settings, lanes_of(losses), tail.units, tail.stride
    columns, weighted = settings.target_columns, settings.weighted
    weights, scores, targets = work.workspace, work.workspace + lanes, work.workspace + (units + 1) * lanes
    for place in range(first, first + count, lanes):
        height, at = min(first + count - place, lanes), tail.target * settings.batch + place * stride
        for lane in range(height):
            weights[lane] = work.row_weights[rows[place + lane]] if weighted else 1.0
        for column in range(columns):
            for lane in range(height):
                targets[column * lanes + lane] = work.targets[rows[place + lane] * columns + column]
        copy_turned(work.values + at, stride, height, units, scores, lanes)
        score_strip(
            scores, targets, weights, units, settings.loss, settings.loss_parameter, losses + place, height
        )
        copy_turned(scores, lanes, units, height, work.deltas + at, stride)


@fused
def forward(work: Work, rows: Pointer, first: int, count: int, key: int) -> None:
    """Go on from where `begin` left off."""
    settings = work.settings
    dense.add_pieces(work, work.operations[0], first, count)
    for index in range(1 if work.operations[0].kind <= TAKE_MAPS else 0, work.n_operations):
        op = work.operations[index]
        if op.kind == DENSE:
            dense.forward(work, op, rows, first, count, 0, 1)
            continue
        if op.kind != ACTIVATE:
            embedding.forward(work, op, rows, first, count)
            continue
        at = op.target * settings.batch + first * op.stride
        activate(
            work.values + at, work.slopes + at, count * op.stride, op.activation, settings.stage >= BACKWARD
        )
        dropout = op.dropout * settings.dropout_share
        if dropout > 0:
            for place in range(first, first + count):
                stream = draw(key, index * settings.batch + place)
                drop_out(work.values + at, work.slopes + at, op.units, dropout, stream)
                at += op.stride


@fused
def backward(work: Work, first: int, count: int) -> None:
    for index in range(work.n_operations - 1, -1, -1):
        op = work.operations[index]
        if op.kind == DENSE:
            dense.backward(work, op, first, count)
        elif op.kind == ACTIVATE:
            at = op.target * work.settings.batch + first * op.stride
            apply_slopes(work.deltas + at, work.slopes + at, count * op.stride)
        else:
            embedding.backward(work, op, first, count)


@fused
def learn(work: Work, rows: Pointer, count: int, part: int, rate: float, decay: float) -> None:
    """Move one part of every operation's weights, by the whole batch."""
    for index in range(work.n_operations):
        op = work.operations[index]
        if op.kind == DENSE:
            dense.learn(work, op, rows, count, part, rate, decay)
        elif op.kind in (EMBED, SCALE):
            embedding.learn(work, op, count, part, rate, decay)
