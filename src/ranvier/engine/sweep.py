"""The step loop: the one compiled entry to every forward and backward pass.

A step first takes the batch's rows forward and back, cut up by rows. Then it finds gradients and moves
the weights, cut up by weights. With many inputs a phase comes before these: the first product is summed
in a fixed number of pieces, so that each thread reads only the weights that it moves.

No cut changes the order of any sum, so the result is the same for any number of threads. Every thread
runs this same loop and claims the parts that are still free, so one that comes late is not waited for.
"""

from typing import Any

import numpy as np

from ranvier.engine import image_passes, passes
from ranvier.engine.board import finish_part, is_unwanted, take_part, wait_for_parts
from ranvier.engine.jit import INTEGER, NOTHING, entry, reads, writes
from ranvier.engine.machine import flush_denormals, restore_mode
from ranvier.engine.plan import OPERATION
from ranvier.engine.pointers import start_of
from ranvier.engine.randomness import draw
from ranvier.engine.rows import trim_row
from ranvier.engine.updates import ADAM, adam_correction
from ranvier.engine.work import BACKWARD, LEARN, SCORE, SETTINGS, Work, lay_out, share

_PIECES, _ROWS, _WEIGHTS = range(3)
_FRESH_POWERS_EVERY = 64


def _signature(dtype: np.dtype, image_memory: Any = NOTHING) -> tuple[Any, ...]:
    network = reads(SETTINGS), reads(OPERATION), reads(np.int32), writes(dtype), writes(dtype)
    scratch = writes(dtype), writes(dtype, 2), writes(np.int32, 2)
    examples = reads(dtype), reads(np.int32), reads(np.int64), reads(dtype, 2), reads(dtype)
    steps = reads(np.int64), INTEGER, reads(np.float64), writes(dtype, 2), writes(dtype), writes(dtype, 2)
    return *network, *scratch, image_memory, *examples, *steps, writes(np.int64), reads(np.int64), INTEGER


@entry(_signature)
def sweep(
    all_settings: np.ndarray,
    operations: np.ndarray,
    tables: np.ndarray,
    weights: np.ndarray,
    mirror: np.ndarray,
    scratch: np.ndarray,
    thread_floats: np.ndarray,
    thread_integers: np.ndarray,
    image_memory: Any,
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
    snapshots: np.ndarray,
    board: np.ndarray,
    callers: np.ndarray,
    thread: int,
) -> None:
    """Take the examples in `order` batch by batch. `rates` has one for each step, or none.

    With `snapshots`, which are for one thread, the order is as many laps. No batch spans two, and the
    weights after each are kept.
    """
    settings = all_settings[0]
    batch, parts, pieces = settings.batch, settings.parts, settings.pieces
    own_floats = start_of(thread_floats) + thread * thread_floats.shape[1]
    own_integers = start_of(thread_integers) + thread * thread_integers.shape[1]
    pointers = (
        *(start_of(operations), operations.size, start_of(tables), start_of(weights), start_of(mirror)),
        *lay_out(settings, start_of(scratch), operations[0].stride, own_floats, own_integers),
        *(start_of(inputs), start_of(indices), start_of(starts), start_of(targets), start_of(row_weights)),
    )
    work = Work(settings, *pointers)
    # Numba drops these branches where the argument is None, so a table never waits for image code to compile.
    grain, group = 1, batch
    if image_memory is not None:
        images = image_passes.unpack(image_memory, thread)
        grain, group = images.layout[0].shard_rows, image_passes.GROUP
    tail = work.operations[work.n_operations - 1]
    mode = flush_denormals(thread)
    ticket = step = begin = lap = lap_end = 0
    first_power = second_power = 1.0

    while begin < order.size and not is_unwanted(thread, start_of(callers), settings.cores):
        if begin == lap_end:
            lap_end += order.size // max(len(snapshots), 1)
        rows, size = start_of(order) + begin, min(batch, lap_end - begin)
        rate = decay = 0.0
        if rates.size:
            rate, decay = rates[step], rates[step] * settings.weight_decay
        if settings.rule == ADAM:
            # The powers start afresh at fixed steps, so that not a bit depends on where calls are cut.
            since = (first_step + step) & (_FRESH_POWERS_EVERY - 1)
            if not since or not step:
                anchor = float(first_step + step - since)
                first_power, second_power = settings.beta_1**anchor, settings.beta_2**anchor
                for _ in range(since):
                    first_power, second_power = first_power * settings.beta_1, second_power * settings.beta_2
            first_power, second_power = first_power * settings.beta_1, second_power * settings.beta_2
            rate *= adam_correction(first_power, second_power)

        for phase in range(_PIECES if pieces > 1 else _ROWS, _WEIGHTS + (settings.stage == LEARN)):
            for turn in range(parts):
                part = 0
                if parts > 1:
                    part = (thread + turn) % parts
                    if not take_part(start_of(board), part, ticket):
                        continue

                # In the first phase, each piece of each row is one item to share out.
                first, end = share(size * pieces if phase == _PIECES else size, grain, part, parts)
                if phase == _PIECES or (phase == _ROWS and pieces == 1):
                    for piece in range(pieces):
                        top, bottom = max(first - piece * size, 0), min(end - piece * size, size)
                        if top < bottom:
                            passes.begin(work, rows, top, bottom - top, piece, order.size - begin)
                while phase == _ROWS and first < end:
                    count, key = min(end - first, group), draw(settings.seed, first_step + step)
                    if image_memory is not None:
                        image_passes.forward(work, images, rows, first, count, key)
                    passes.forward(work, rows, first, count, key)
                    for place in range(first, first + count if outputs.size else first):
                        scores = work.values + (tail.target * batch + place * tail.stride)
                        trim_row(scores, tail.units, start_of(outputs) + (begin + place) * tail.units)
                    if settings.stage >= SCORE:
                        passes.score(work, tail, rows, first, count, start_of(losses) + begin)
                    if settings.stage >= BACKWARD:
                        passes.backward(work, first, count)
                        if image_memory is not None:
                            image_passes.backward(work, images, first, count)
                    first += count
                if phase == _WEIGHTS:
                    passes.learn(work, rows, size, part, rate, decay)
                    if image_memory is not None:
                        image_passes.learn(work, images, size, part, rate, decay)

                if parts > 1:
                    finish_part(start_of(board))
            ticket += 1
            if parts > 1:
                wait_for_parts(start_of(board), ticket * parts, thread)
        step, begin = step + 1, begin + size
        if begin == lap_end and snapshots.size:
            trim_row(work.weights, snapshots.shape[1], start_of(snapshots) + lap * snapshots.shape[1])
            lap += 1
    restore_mode(mode)


image_sweep = sweep.variant("image_sweep", lambda dtype: _signature(dtype, image_passes.memory_type(dtype)))
