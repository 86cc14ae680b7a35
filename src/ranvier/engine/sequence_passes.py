"""The passes over a group of sequences: forward in time, and back.

The group is lined up at its ends, longest first, and its steps become the places of one batch. Block 0 of
that batch holds each sequence's last step, block 1 the step before, and so on. So no step is padding, a
block's sequences are the first of the next lower block's, and all that does not recur is one dense product.
"""

from typing import NamedTuple

from ranvier.engine import cells, dense, passes
from ranvier.engine.jit import kernel
from ranvier.engine.matmul import multiply
from ranvier.engine.plan import CELL, DENSE, KEPT
from ranvier.engine.pointers import Pointer
from ranvier.engine.randomness import draw
from ranvier.engine.rows import clear, pad_row, trim_row
from ranvier.engine.tile import Product
from ranvier.engine.work import BACKWARD, Record, Work

# So many sequences go through time together: enough to fill the product's tiles, and few for the cache.
GROUP = 16


class Lineup(NamedTuple):
    """Where the steps of a group lie. The arrays are one thread's own."""

    members: Pointer  # each sequence's position in the sweep, longest first
    blocks: Pointer  # the first place of each block, then the number of places twice
    rows: Pointer  # the row of the inputs at each place
    asked: Pointer  # the row of the targets at each place that gives an answer


@kernel
def rank(members: Pointer, bounds: Pointer, order: Pointer, first: int, count: int) -> None:
    """Sort the positions from `first` by the length of their sequences, longest first."""
    for size in range(count):
        sequence, at = order[first + size], size
        while at and length_of(bounds, order[members[at - 1]]) < length_of(bounds, sequence):
            members[at] = members[at - 1]
            at -= 1
        members[at] = first + size


@kernel
def length_of(bounds: Pointer, sequence: int) -> int:
    return bounds[sequence + 1] - bounds[sequence]


@kernel
def line_up(
    lineup: Lineup, bounds: Pointer, order: Pointer, count: int, near: int, far: int, last_only: int
) -> None:
    """Place the steps that lie from `near` up to `far` steps before the ends."""
    place = 0
    for back in range(near, far):
        while length_of(bounds, order[lineup.members[count - 1]]) <= back:
            count -= 1
        lineup.blocks[back - near] = place
        for member in range(count):
            sequence = order[lineup.members[member]]
            lineup.rows[place] = bounds[sequence + 1] - 1 - back
            lineup.asked[place] = sequence if last_only else lineup.rows[place]
            place += 1
    lineup.blocks[far - near] = lineup.blocks[far - near + 1] = place


@kernel
def _buffer(plane: Pointer, work: Work, offset: int, stride: int, place: int) -> Pointer:
    return plane + (offset * work.settings.batch + place * stride)


@kernel
def _recur(
    work: Work, loop: Record, cell: Record, lineup: Lineup, depth: int, states: Pointer, width: int, key: int
) -> None:
    """Go forward in time from each sequence's row of `states`, and leave its last state there."""
    blocks, stride, units = lineup.blocks, cell.stride, cell.units
    weights, noise = work.weights + loop.weights, cell.dropout * work.settings.dropout_share
    for block in range(depth - 1, -1, -1):
        first, count = blocks[block], blocks[block + 1] - blocks[block]
        previous = _buffer(work.values, work, loop.source, stride, first)
        for member in range(blocks[block + 2] - blocks[block + 1], count):
            pad_row(states + (lineup.members[member] * width + cell.table), units, previous + member * stride)
        sums = _buffer(work.values, work, cell.source, loop.stride, first)
        # A gated cell uses these sums at once, so every block's may lie in the same, cached places.
        carried = _buffer(work.values, work, loop.target, loop.stride, 0) if loop.has_bias else sums
        start, start_row = (weights + units * loop.stride, 0) if loop.has_bias else (sums, loop.stride)
        operands = previous, stride, 1, weights, start, start_row, carried
        multiply(Product(*operands, loop.stride, count, units, loop.units))
        new = _buffer(work.values, work, cell.target, stride, first)
        following = _buffer(work.values, work, loop.source, stride, blocks[block - 1]) if block else new
        kept = _buffer(work.slopes, work, cell.weights, KEPT * stride, first)
        keep = work.settings.stage >= BACKWARD
        cells.advance(
            sums,
            carried,
            loop.stride,
            previous,
            new,
            following,
            stride,
            kept,
            count,
            units,
            cell.activation,
            keep,
            noise,
            draw(key, block) if noise > 0 else 0,
        )
    for member in range(blocks[1]):
        last = _buffer(work.values, work, cell.target, stride, member)
        trim_row(last, units, states + (lineup.members[member] * width + cell.table))


@kernel
def _recur_back(work: Work, loop: Record, cell: Record, blocks: Pointer, depth: int) -> None:
    stride, mirror = cell.stride, work.mirror + loop.mirror
    for block in range(depth):
        first, end = blocks[block], blocks[block + 1]
        earlier, n_earlier = _buffer(work.deltas, work, cell.target, stride, end), blocks[block + 2] - end
        carried = _buffer(work.deltas, work, loop.target, loop.stride, first)
        cells.retreat(
            _buffer(work.deltas, work, cell.source, loop.stride, first),
            carried,
            loop.stride,
            _buffer(work.values, work, loop.source, stride, first),
            _buffer(work.values, work, cell.target, stride, first),
            _buffer(work.deltas, work, cell.target, stride, first),
            earlier,
            stride,
            _buffer(work.slopes, work, cell.weights, KEPT * stride, first),
            end - first,
            n_earlier,
            cell.units,
            cell.activation,
        )
        operands = carried, loop.stride, 1, mirror, earlier, stride, earlier
        multiply(Product(*operands, stride, n_earlier, loop.units, cell.units))


@kernel
def forward(
    work: Work, lineup: Lineup, depth: int, head: int, answers: int, states: Pointer, width: int, key: int
) -> None:
    """Run the operations before `head` on all places, and the others on the first `answers`."""
    places, first = lineup.blocks[depth], work.operations[0]
    if not work.settings.sparse:
        for place in range(places):
            row = work.inputs + lineup.rows[place] * first.inputs
            pad_row(row, first.inputs, work.batch_inputs + place * first.source_stride)
    for index in range(work.n_operations):
        op = work.operations[index]
        if op.kind == DENSE:
            dense.forward(work, op, lineup.rows, 0, places if index < head else answers, 0, 1)
        elif op.kind == CELL:
            _recur(work, work.operations[index - 1], op, lineup, depth, states, width, draw(key, index))


@kernel
def score(work: Work, lineup: Lineup, answers: int, losses: Pointer) -> None:
    passes.score(work, work.operations[work.n_operations - 1], lineup.asked, 0, answers, losses)


@kernel
def backward(work: Work, lineup: Lineup, depth: int, head: int, answers: int) -> None:
    """Carry the deltas back, and add the gradient to what `work` has in the place of weights."""
    places, top = lineup.blocks[depth], work.operations[head - 1]
    clear(_buffer(work.deltas, work, top.target, top.stride, answers), (places - answers) * top.stride)
    for index in range(work.n_operations - 1, -1, -1):
        op, count = work.operations[index], places if index < head else answers
        if op.kind == CELL:
            _recur_back(work, work.operations[index - 1], op, lineup.blocks, depth)
            continue
        if op.kind == DENSE:
            dense.backward(work, op, 0, count)
        dense.learn(work, op, lineup.rows, count, 0, 0.0, 0.0)
