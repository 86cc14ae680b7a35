"""The step loop: the one compiled entry to every forward and backward pass.

A step has two halves. The first takes the batch's rows forward and back and is cut up by rows; the
second finds gradients and moves the weights and is cut up by weights. Neither cut changes the order
of any sum, so the result is the same for any number of threads. Every thread runs this same loop and
claims the parts that are still free, so one that comes late or leaves is not waited for.
"""

from typing import Any

import numpy as np

from ranvier.engine import dense
from ranvier.engine.activations import activate, apply_slopes, drop_out
from ranvier.engine.jit import INTEGER, entry, inlined, reads, writes
from ranvier.engine.losses import score_row
from ranvier.engine.machine import (
    atomic_increment,
    atomic_read,
    claim,
    flush_denormals,
    restore_mode,
    yield_core,
)
from ranvier.engine.matmul import copy_row
from ranvier.engine.plan import DENSE, OPERATION
from ranvier.engine.pointers import Pointer, start_of
from ranvier.engine.randomness import draw
from ranvier.engine.simd import prefetch
from ranvier.engine.work import BACKWARD, GRADIENT_ROWS, LEARN, SCORE, SETTINGS, Work

# Words on the board lie two cache lines apart: the count of finished parts, then a ticket for each part.
BOARD_STEP = 16
_SPINS_BEFORE_YIELD = 4000
_LOOK_AHEAD = 16


@inlined
def _forward(work: Work, rows: Pointer, first: int, count: int, key: int) -> None:
    settings = work.settings
    for index in range(work.n_operations):
        op = work.operations[index]
        if op.kind == DENSE:
            dense.forward(work, op, rows, first, count)
            continue
        at = op.target * settings.batch + first * op.stride
        activate(
            work.values + at, work.slopes + at, count * op.stride, op.activation, settings.stage >= BACKWARD
        )
        if op.dropout > 0 and settings.seed >= 0:
            for place in range(first, first + count):
                stream = draw(key, index * settings.batch + place)
                drop_out(work.values + at, work.slopes + at, op.units, op.dropout, stream)
                at += op.stride


@inlined
def _backward(work: Work, first: int, count: int) -> None:
    for index in range(work.n_operations - 1, -1, -1):
        op = work.operations[index]
        if op.kind == DENSE:
            dense.backward(work, op, first, count)
        else:
            at = op.target * work.settings.batch + first * op.stride
            apply_slopes(work.deltas + at, work.slopes + at, count * op.stride)


def _signature(dtype: np.dtype) -> tuple[Any, ...]:
    network = reads(SETTINGS), reads(OPERATION), writes(dtype), writes(dtype)
    scratch = writes(dtype), writes(dtype, 2), writes(np.int32, 2)
    examples = reads(dtype), reads(np.int32), reads(np.int64), reads(dtype, 2), reads(dtype)
    steps = reads(np.int64), INTEGER, reads(np.float64, 2), writes(dtype, 2), writes(dtype)
    return *network, *scratch, *examples, *steps, writes(np.int64), reads(np.int64), INTEGER


@entry(_signature)
def sweep(
    all_settings: np.ndarray,
    operations: np.ndarray,
    weights: np.ndarray,
    mirror: np.ndarray,
    scratch: np.ndarray,
    thread_floats: np.ndarray,
    thread_integers: np.ndarray,
    inputs: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    row_weights: np.ndarray,
    order: np.ndarray,
    first_step: int,
    rates: np.ndarray,
    outputs: np.ndarray,
    losses: np.ndarray,
    board: np.ndarray,
    callers: np.ndarray,
    thread: int,
) -> None:
    """Take the examples in `order` batch by batch. `rates` has a rate and a decay for each step."""
    settings = all_settings[0]
    batch, parts, plane = settings.batch, settings.parts, settings.plane
    own = start_of(thread_floats) + thread * thread_floats.shape[1]
    work = Work(
        settings,
        start_of(operations),
        operations.size,
        start_of(weights),
        start_of(mirror),
        start_of(scratch),
        start_of(scratch) + plane,
        start_of(scratch) + 2 * plane,
        start_of(scratch) + (3 * plane + 2 * settings.widest),
        start_of(scratch) + 3 * plane,
        own,
        own + GRADIENT_ROWS * settings.widest,
        start_of(thread_integers) + thread * thread_integers.shape[1],
        start_of(inputs),
        start_of(indices),
        start_of(starts),
    )
    head, tail = work.operations[0], work.operations[work.n_operations - 1]
    finished = start_of(board)
    mode = flush_denormals(thread)
    ticket = step = 0

    # A helper gives up its core as soon as other callers need it.
    while step * batch < order.size and (
        thread == 0 or (thread + 1) * atomic_read(start_of(callers)) <= settings.cores
    ):
        begin = step * batch
        rows, size = start_of(order) + begin, min(batch, order.size - begin)
        for half in range(2 if settings.stage == LEARN else 1):
            for turn in range(parts):
                part, first, count = 0, 0, size
                if parts > 1:
                    part = (thread + turn) % parts
                    place_on_board = finished + (part + 1) * BOARD_STEP
                    if atomic_read(place_on_board) != ticket or not claim(place_on_board, ticket):
                        continue
                    first = size * part // parts
                    count = size * (part + 1) // parts - first

                if half == 1:
                    for index in range(work.n_operations):
                        if work.operations[index].kind == DENSE:
                            dense.learn(
                                work, work.operations[index], rows, size, part, rates[step, 0], rates[step, 1]
                            )
                else:
                    for place in range(first, first + count):
                        coming = order[min(begin + place + _LOOK_AHEAD, order.size - 1)]
                        prefetch(start_of(targets) + coming * targets.shape[1])
                        if not settings.sparse:
                            prefetch(work.inputs + coming * head.inputs)
                            row = work.inputs + rows[place] * head.inputs
                            copy_row(row, head.inputs, work.batch_inputs + place * head.source_stride)
                    _forward(work, rows, first, count, draw(settings.seed, first_step + step))
                    for place in range(first, first + count):
                        at = tail.target * batch + place * tail.stride
                        if outputs.size:
                            copy_row(
                                work.values + at, tail.units, start_of(outputs) + (begin + place) * tail.units
                            )
                        if settings.stage >= SCORE:
                            wanted = start_of(targets) + rows[place] * targets.shape[1]
                            score_row(
                                work.values + at,
                                tail.units,
                                wanted,
                                int(wanted[0]),
                                row_weights[rows[place]] if row_weights.size else 1.0,
                                settings.loss,
                                settings.loss_parameter,
                                work.deltas + at,
                                start_of(losses) + (begin + place),
                            )
                    if settings.stage >= BACKWARD:
                        _backward(work, first, count)

                if parts > 1:
                    atomic_increment(finished)
            ticket += 1
            spins = 0
            while parts > 1 and atomic_read(finished) < ticket * parts:
                spins += 1
                if spins > _SPINS_BEFORE_YIELD:
                    yield_core(thread)
        step += 1
    restore_mode(mode)
