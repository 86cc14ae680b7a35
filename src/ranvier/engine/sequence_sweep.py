"""The step loop for sequences: back-propagation through time, then one clipped update.

A batch is cut into shards, whose number does not depend on the threads. Each sums a gradient of its own,
and these are added in order, so the result is the same for any number of threads.
"""

import math
from typing import Any

import numpy as np

from ranvier.engine import dense, sequence_passes
from ranvier.engine.board import finish_part, is_unwanted, take_part, wait_for_parts
from ranvier.engine.jit import INTEGER, entry, kernel, reads, writes
from ranvier.engine.machine import flush_denormals, restore_mode
from ranvier.engine.plan import CELL, INPUT, OPERATION
from ranvier.engine.pointers import Pointer, start_of
from ranvier.engine.randomness import draw
from ranvier.engine.rows import add_to, clear, trim_row
from ranvier.engine.sequence_passes import GROUP, Lineup, length_of
from ranvier.engine.simd import Address, Index, Variable, emitted, lanes_of, loop
from ranvier.engine.updates import ADAM, adam_correction, move
from ranvier.engine.work import BACKWARD, LEARN, SCORE, SETTINGS, Record, Work, lay_out, share

COURSE = np.dtype(
    [
        ("batch", np.int64),  # in sequences
        ("shards", np.int64),
        ("window", np.int64),  # time steps that are in memory at once, and that a delta goes back
        # This call covers the windows from `far` - 1 down to `near`, counted from the sequences' ends.
        ("near", np.int64),
        ("far", np.int64),
        ("head", np.int64),  # the first operation after the recurrent layers
        ("last_only", np.int64),
    ]
)


@emitted
def _add_squares(sums: Address, values: Address, rows: Index, stride: Index, columns: Index) -> None:
    """Each lane of `sums` gets a part of them."""
    total = Variable(sums.load())
    with loop(rows) as row, loop(columns, values.lanes) as at:
        vector = (values + (row * stride + at)).load()
        total.value += vector * vector
    sums.store(total.value)


@kernel
def _update(work: Work, gradient: Pointer, shards: int, count: int, rate: float, decay: float) -> None:
    """Move the weights by the shards' gradients, shortened where their mean is longer than `clip`."""
    settings, size, factor = work.settings, work.settings.weight_plane, work.workspace
    for shard in range(1, shards):
        add_to(gradient, gradient + shard * size, size)
    clear(factor, 1)
    for index in range(work.n_operations):
        op = work.operations[index]
        if op.kind != CELL:
            _add_squares(factor, gradient + op.weights, op.inputs + op.has_bias, op.stride, op.units)
    squares = 0.0
    for lane in range(lanes_of(gradient)):
        squares += factor[lane]
    length = math.sqrt(squares) / count
    factor[0] = settings.clip / length if 0 < settings.clip < length else 1.0

    for index in range(work.n_operations):
        op = work.operations[index]
        if op.kind == CELL:
            continue
        for is_bias in range(1 + op.has_bias):  # The bias is the last row, and is not penalised.
            at, rows = (op.weights + op.inputs * op.stride, 1) if is_bias else (op.weights, op.inputs)
            penalty, shrink = (0.0, 0.0) if is_bias else (settings.penalty, decay)
            move(
                settings,
                work.weights + at,
                gradient + at,
                factor,
                1,
                0,
                rows * op.stride,
                count,
                rate,
                penalty,
                shrink,
            )
        if op.source != INPUT:
            weights, mirror = work.weights + op.weights, work.mirror + op.mirror
            dense.reflect_rows(weights, op.stride, 0, op.inputs, op.units, mirror, op.source_stride)
    clear(gradient, shards * size)


@kernel
def _hand_in(
    work: Work,
    lineup: Lineup,
    blocks: int,
    near: int,
    ends: Pointer,
    outputs: Pointer,
    place_losses: Pointer,
    losses: Pointer,
    wants_outputs: bool,
) -> None:
    """Add the answers' losses to their sequences', and copy any outputs to their rows."""
    tail: Record = work.operations[work.n_operations - 1]
    for block in range(blocks):
        first = lineup.blocks[block]
        for place in range(first, lineup.blocks[block + 1]):
            position = lineup.members[place - first]
            if work.settings.stage >= SCORE:
                losses[position] += place_losses[place]
            if wants_outputs:
                scores = work.values + (tail.target * work.settings.batch + place * tail.stride)
                trim_row(scores, tail.units, outputs + (ends[position] - 1 - near - block) * tail.units)


def _signature(dtype: np.dtype) -> tuple[Any, ...]:
    network = reads(SETTINGS), reads(COURSE), reads(OPERATION), reads(np.int32), writes(dtype), writes(dtype)
    scratch = writes(dtype, 2), writes(dtype, 2), writes(np.int32, 2), writes(np.int64, 2), writes(dtype)
    examples = reads(dtype), reads(np.int32), reads(np.int64), reads(dtype, 2), reads(dtype), reads(np.int64)
    steps = reads(np.int64), INTEGER, reads(np.float64)
    results = writes(dtype, 2), reads(np.int64), writes(dtype, 2), writes(dtype)
    return *network, *scratch, *examples, *steps, *results, writes(np.int64), reads(np.int64), INTEGER


@entry(_signature)
def sequence_sweep(
    all_settings: np.ndarray,
    courses: np.ndarray,
    operations: np.ndarray,
    tables: np.ndarray,
    weights: np.ndarray,
    mirror: np.ndarray,
    scratch: np.ndarray,
    thread_floats: np.ndarray,
    thread_integers: np.ndarray,
    lineups: np.ndarray,
    gradients: np.ndarray,
    inputs: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    row_weights: np.ndarray,
    all_bounds: np.ndarray,
    all_order: np.ndarray,
    first_step: int,
    rates: np.ndarray,
    states: np.ndarray,
    output_ends: np.ndarray,
    outputs: np.ndarray,
    losses: np.ndarray,
    all_board: np.ndarray,
    callers: np.ndarray,
    thread: int,
) -> None:
    """Take the sequences in `all_order` batch by batch. Each has its place in the next arrays too:

    `states`, which it starts from and leaves its last in; `output_ends`, the row of `outputs` after its
    own; and `losses`. The second of `all_settings` sums gradients, and the first does all else.
    """
    settings, course = all_settings[0], courses[0]
    batch, shards, window, width = course.batch, course.shards, course.window, states.shape[1]
    order, bounds, board = start_of(all_order), start_of(all_bounds), start_of(all_board)
    plan = start_of(operations), operations.size, start_of(tables)
    memory = lay_out(
        settings,
        start_of(scratch) + thread * scratch.shape[1],
        operations[0].stride,
        start_of(thread_floats) + thread * thread_floats.shape[1],
        start_of(thread_integers) + thread * thread_integers.shape[1],
    )
    examples = start_of(inputs), start_of(indices), start_of(starts), start_of(targets), start_of(row_weights)
    pointers = start_of(mirror), *memory, *examples
    work = Work(settings, *plan, start_of(weights), *pointers)
    members = start_of(lineups) + thread * lineups.shape[1]
    rows = members + (GROUP + window + 2)
    lineup = Lineup(members, members + GROUP, rows, rows + settings.batch)
    place_losses = start_of(scratch) + ((thread + 1) * scratch.shape[1] - settings.batch)
    mode = flush_denormals(thread)
    ticket = step = 0

    while step * batch < all_order.size and not is_unwanted(thread, start_of(callers), settings.cores):
        begin = step * batch
        size = min(batch, all_order.size - begin)
        for phase in range(2 if settings.stage == LEARN and course.near == 0 else 1):
            for turn in range(shards):
                shard = (thread + turn) % shards
                if not take_part(board, shard, ticket):
                    continue
                first, end = share(size, 1, shard, shards)
                while phase == 0 and first < end:
                    count = min(end - first, GROUP)
                    sequence_passes.rank(members, bounds, order, begin + first, count)
                    longest = length_of(bounds, order[members[0]])
                    for number in range(
                        min(course.far, (longest + window - 1) // window) - 1, course.near - 1, -1
                    ):
                        near = number * window
                        depth = min(longest - near, window)
                        sequence_passes.line_up(
                            lineup, bounds, order, count, near, near + depth, course.last_only
                        )
                        answering = (0 if near else 1) if course.last_only else depth
                        answers = lineup.blocks[answering]
                        key = draw(draw(draw(settings.seed, first_step + step), first), number)
                        sequence_passes.forward(
                            work, lineup, depth, course.head, answers, start_of(states), width, key
                        )
                        if settings.stage >= SCORE:
                            sequence_passes.score(work, lineup, answers, place_losses)
                        _hand_in(
                            work,
                            lineup,
                            answering,
                            near,
                            start_of(output_ends),
                            start_of(outputs),
                            place_losses,
                            start_of(losses),
                            outputs.size > 0,
                        )
                        if settings.stage >= BACKWARD and answers:
                            gradient = start_of(gradients) + shard * settings.weight_plane
                            summing = Work(all_settings[1], *plan, gradient, *pointers)
                            sequence_passes.backward(summing, lineup, depth, course.head, answers)
                    first += count
                if phase == 1 and shard == 0:
                    rate = rates[step] if rates.size else 0.0
                    decay = rate * settings.weight_decay
                    if settings.rule == ADAM:
                        age = float(first_step + step + 1)
                        rate *= adam_correction(settings.beta_1**age, settings.beta_2**age)
                    _update(work, start_of(gradients), shards, size, rate, decay)
                finish_part(board)
            ticket += 1
            wait_for_parts(board, ticket * shards, thread)
        step += 1
    restore_mode(mode)
