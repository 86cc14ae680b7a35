"""One compiled call from raw numbers to a model's answers, a block of rows at a time.

The model is one record of sizes and addresses, since each array that Python hands over costs as much as
a small network does. All scratch memory is the call's own, so any number of threads may share a model.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from ranvier.engine import embedding, ends
from ranvier.engine.activations import activate
from ranvier.engine.codes import Activation
from ranvier.engine.columns import placed
from ranvier.engine.host import CACHE_LINE
from ranvier.engine.jit import INTEGER, entry, fused, kernel, reads, writes
from ranvier.engine.machine import flush_denormals, restore_mode
from ranvier.engine.matmul import multiply
from ranvier.engine.plan import ACTIVATE, DENSE, INPUT, OPERATION, TAKE_MAPS
from ranvier.engine.pointers import Pointer, pointer_at, start_of
from ranvier.engine.rows import clear, transpose_strip
from ranvier.engine.simd import lanes_of
from ranvier.engine.tile import Product
from ranvier.engine.turned import turned_layer
from ranvier.engine.work import FORWARD, Record

BLOCK = 64
_TURNED_FROM = 8
# Kinds of step, beside the operations of a plan.
TURN, TURNED_DENSE, TURNED_ACTIVATE = -1, -2, -3
# How members combine: their scores before the link, their estimates after it, or not at all.
SCORES, MEAN, APART = range(3)
# What a call met.
UNUSUAL, OVERFLOW = 1, 2

_DOUBLES = CACHE_LINE // 8
_RELU = int(Activation.relu)

MODEL = np.dtype(
    [
        ("fields", np.int64),
        ("field_stride", np.int64),
        ("spread_stride", np.int64),  # the same, or 0 if the fields are the inputs
        ("recipe", np.int64),  # an address, as are the next four
        ("flagged", np.int64),
        ("places", np.int64),  # where each field and flag starts in `destinations`
        ("is_code", np.int64),
        ("destinations", np.int64),  # an input, or -1 where pruning took it
        ("n_flagged", np.int64),
        ("input_stride", np.int64),
        ("row_size", np.int64),  # of the largest member, turned copies included
        ("members", np.int64),
        ("n_members", np.int64),
        ("rule", np.int64),
        ("outputs", np.int64),
        ("width", np.int64),  # of the estimates
        ("link", np.int64),
        ("nudge", np.float64),
        ("scaling", np.int64),  # an address, or 0
        ("positive", np.int64),  # of two classes, or -1
        ("threshold", np.float64),
        ("images", np.int64),  # an address, or 0
    ]
)
# A member has two of these: one for a few rows, then one for many.
PROGRAM = np.dtype(
    [
        ("weights", np.int64),
        ("tables", np.int64),
        ("steps", np.int64),
        ("n_steps", np.int64),
        ("share", np.float64),
    ]
)


class Settings(NamedTuple):
    batch: int
    width: int
    sparse: int
    stage: int
    dropout_share: float


class Work(NamedTuple):
    """As much of `work.Work` as the forward passes of embeddings and images read."""

    settings: Settings
    operations: Pointer
    weights: Pointer
    tables: Pointer
    values: Pointer
    inputs: Pointer
    indices: Pointer
    starts: Pointer


class Scratch(NamedTuple):
    many: bool  # whether the rows are turned
    batch: int  # rows that there is room for
    line: int  # the same, in whole vectors of float64
    inputs: Pointer
    fields: Pointer  # standardised, and still to be spread
    values: Pointer
    own: Pointer  # in float64, as are the next two: one member's scores
    totals: Pointer
    packed: Pointer  # raw rows whose values did not lie side by side
    numbers: Pointer  # 0, 1, 2 ...


@kernel
def _spread(model: Record, raw: Pointer, fields: Pointer, inputs: Pointer) -> None:
    """One row's categories and flags."""
    places, is_code = pointer_at(model.places, np.int32), pointer_at(model.is_code, np.bool_)
    destinations, flagged = pointer_at(model.destinations, np.int32), pointer_at(model.flagged, np.int32)
    clear(inputs, model.input_stride)
    for field in range(model.fields):
        value, place = placed(fields[field], places[field], is_code[field])
        if destinations[place] >= 0:
            inputs[destinations[place]] = value
    for flag in range(model.n_flagged):
        destination = destinations[places[model.fields + flag]]
        if destination >= 0:
            inputs[destination] = np.float32(np.isnan(raw[flagged[flag]]))


@kernel
def _step(work: Work, op: Record, count: int, numbers: Pointer) -> None:
    batch, weights, lanes = work.settings.batch, work.weights + op.weights, lanes_of(work.values)
    source = work.inputs if op.source == INPUT else work.values + op.source * batch
    target = work.values + op.target * batch
    if op.kind == DENSE:
        start, start_row = (weights + op.inputs * op.stride, 0) if op.has_bias else (target, op.stride)
        operands = source, op.source_stride, 1, weights, start, start_row, target
        multiply(Product(*operands, op.stride, count, op.inputs, op.units))
    elif op.kind == TURNED_DENSE:
        turned_layer(weights, op.stride, source, op.inputs, target, batch, op.units, op.activation == _RELU)
    elif op.kind == TURN:
        for row in range(0, batch, lanes):
            strip = source + row * op.source_stride
            transpose_strip(strip, op.source_stride, lanes, op.inputs, target + row, batch)
    elif op.kind in (ACTIVATE, TURNED_ACTIVATE):
        activate(
            target, target, count * op.stride if op.kind == ACTIVATE else batch * op.units, op.activation, 0
        )
    elif op.kind != TAKE_MAPS:
        embedding.forward(work, op, numbers, 0, count)


@kernel
def _decode(model: Record, values: Pointer, count: int, line: int) -> None:
    ends.apply_link(values, count, line, model.outputs, model.link, model.nudge)
    if model.scaling:
        ends.rescale(values, count, line, model.outputs, pointer_at(model.scaling, np.float64))


@fused
def _choose(model: Record, estimates: Pointer, stride: int) -> int:
    if model.positive >= 0:
        return model.positive if estimates[model.positive * stride] > model.threshold else 1 - model.positive
    best, top = 0, estimates[0]
    for column in range(1, model.width):
        best = column if estimates[column * stride] > top else best
        top = max(top, estimates[column * stride])
    return best


@fused
def _lay_out(model: Record, n_rows: int, start: int, like: np.ndarray) -> tuple[Scratch, int]:
    """Divide up the memory from `start` on, and say where it ends."""
    many, lanes = n_rows >= _TURNED_FROM, lanes_of(start_of(like))
    batch = min(-(-n_rows // lanes) * lanes, BLOCK) if many else n_rows
    line = -(-batch // _DOUBLES) * _DOUBLES
    start += -start % CACHE_LINE
    inputs = pointer_at(start, like.dtype)
    values = inputs + batch * (model.input_stride + model.spread_stride)
    start += like.itemsize * batch * (model.input_stride + model.spread_stride + model.row_size)
    own = pointer_at(start, np.float64)
    start += 8 * (2 * model.width * line + batch * model.fields)
    floats = inputs, inputs + batch * model.input_stride, values
    doubles = own, own + model.width * line, own + 2 * model.width * line
    return Scratch(many, batch, line, *floats, *doubles, pointer_at(start, np.int32)), start + 4 * BLOCK


@fused
def allocate(model: Record, n_rows: int, like: np.ndarray) -> tuple[Scratch, np.ndarray]:
    """With the array that holds it. Numba frees that after its last mention, so mention it at the end."""
    memory = np.empty(_lay_out(model, n_rows, 1, like)[1], np.uint8)
    scratch = _lay_out(model, n_rows, np.int64(memory.ctypes.data), like)[0]
    for row in range(scratch.batch):
        scratch.numbers[row] = row
    return scratch, memory


@fused
def _is_packed(raw: np.ndarray) -> bool:
    return raw.size > 0 and raw.strides[1] == raw.itemsize and raw.strides[0] % raw.itemsize == 0


@fused
def _pack(raw: np.ndarray, first: int, count: int, out: Pointer) -> None:
    for field in range(raw.shape[1]):
        for row in range(count):
            out[row * raw.shape[1] + field] = raw[np.uint64(first + row), field]


@fused
def _encode(model: Record, raw: Pointer, raw_row: int, count: int, scratch: Scratch) -> int:
    out, out_row = scratch.inputs, model.input_stride
    if model.spread_stride:
        out, out_row = scratch.fields, model.spread_stride
    recipe = pointer_at(model.recipe, np.float64)
    unusual = ends.standardise(recipe, model.field_stride, raw, raw_row, count, model.fields, out, out_row)
    for row in range(count if model.spread_stride else 0):
        _spread(model, raw + row * raw_row, out + row * out_row, scratch.inputs + row * model.input_stride)
    return UNUSUAL * (unusual != 0)


@fused
def work_of(program: Record, scratch: Scratch, inputs: Pointer, width: int, like: np.ndarray) -> Work:
    weights, tables = pointer_at(program.weights, like.dtype), pointer_at(program.tables, np.int32)
    settings, steps = Settings(scratch.batch, width, 0, FORWARD, 0.0), pointer_at(program.steps, OPERATION)
    return Work(settings, steps, weights, tables, scratch.values, inputs, scratch.numbers, scratch.numbers)


@kernel
def estimate(model: Record, scratch: Scratch, count: int, like: np.ndarray) -> int:
    """From a block's inputs to its `totals`, which have a line for each column of the estimates."""
    batch, line, own, totals, met = scratch.batch, scratch.line, scratch.own, scratch.totals, 0
    for member in range(model.n_members):
        program = pointer_at(model.members, PROGRAM)[2 * member + scratch.many]
        work = work_of(program, scratch, scratch.inputs, model.input_stride, like)
        for index in range(program.n_steps):
            _step(work, work.operations[index], count, scratch.numbers)
        tail = work.operations[program.n_steps - 1]
        scores = scratch.values + tail.target * batch
        unit_step, row_step = (batch, 1) if tail.kind < 0 else (1, tail.stride)
        out = totals + member * model.outputs * line if model.rule == APART else own
        for unit in range(model.outputs):
            for row in range(count):
                score = scores[unit * unit_step + row * row_step]
                out[unit * line + row] = score
                met |= OVERFLOW * (score - score != 0)
        if model.rule == MEAN:
            _decode(model, own, count, line)
        if model.rule != APART:
            ends.add_share(totals, own, model.width * line, program.share, member)
    if model.rule == SCORES:
        _decode(model, totals, count, line)
    return met


@fused
def hand_over(
    model: Record, scratch: Scratch, first: int, count: int, estimates: np.ndarray, choices: np.ndarray
) -> None:
    totals, line, width = scratch.totals, scratch.line, model.width
    for row in range(count if choices.size else 0):
        start_of(choices)[first + row] = _choose(model, totals + row, line)
    for column in range(width if estimates.size else 0):
        answers = start_of(estimates) + (first * width + column)
        for row in range(count):
            answers[row * width] = totals[column * line + row]


def _signature(dtype: np.dtype) -> tuple[Any, ...]:
    raw = (numba.types.Array(kind, 2, "A", readonly=True) for kind in (numba.float64, numba.float32))
    return INTEGER, *raw, writes(np.float64, 2), writes(np.int64), reads(dtype)


@entry(_signature)
def answer(
    address: int,
    doubles: np.ndarray,
    singles: np.ndarray,
    estimates: np.ndarray,
    choices: np.ndarray,
    like: np.ndarray,
) -> int:
    """From the rows of `doubles` or else `singles`, fill `estimates` or else `choices`, with class numbers.

    `like` has the networks' float type.
    """
    model, n_rows, met = pointer_at(address, MODEL)[0], len(doubles) + len(singles), 0
    scratch, memory = allocate(model, n_rows, like)
    for first in range(0, n_rows, BLOCK):
        count = min(n_rows - first, BLOCK)
        if _is_packed(singles):
            raw_row = singles.strides[0] // 4
            met |= _encode(model, start_of(singles) + first * raw_row, raw_row, count, scratch)
        else:
            raw, raw_row = scratch.packed, model.fields
            if _is_packed(doubles):
                raw_row = doubles.strides[0] // 8
                raw = start_of(doubles) + first * raw_row
            else:
                _pack(doubles, first, count, raw)
                _pack(singles, first, count, raw)
            met |= _encode(model, raw, raw_row, count, scratch)
        mode = flush_denormals(first)
        met |= estimate(model, scratch, count, like)
        restore_mode(mode)
        hand_over(model, scratch, first, count, estimates, choices)
    return met if memory.size else 0
