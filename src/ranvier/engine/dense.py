"""The dense layer: forward, backward, and learning its weights."""

from ranvier.engine.codes import Rule
from ranvier.engine.jit import kernel
from ranvier.engine.matmul import multiply, multiply_and_fetch
from ranvier.engine.plan import INPUT
from ranvier.engine.pointers import Pointer
from ranvier.engine.rows import add_times, add_to, clear, transpose_strip
from ranvier.engine.simd import lanes_of
from ranvier.engine.skipping import sparse_product
from ranvier.engine.tile import Product
from ranvier.engine.updates import move
from ranvier.engine.work import GRADIENT_ROWS, Record, Work, share

_ACCUMULATE = int(Rule.accumulate)


@kernel
def _sources(work: Work, op: Record) -> Pointer:
    return work.batch_inputs if op.source == INPUT else work.values + op.source * work.settings.batch


@kernel
def _first_entry(starts: Pointer, indices: Pointer, row: int, column: int) -> int:
    """The place of a sparse row's first entry in `column` or a later one."""
    at, span = starts[row], starts[row + 1] - starts[row]
    while span > 0 and column > 0:
        half = span // 2
        passed = indices[at + half] < column
        at += (half + 1) * passed
        span = span - half - 1 if passed else half
    return at


@kernel
def forward(work: Work, op: Record, rows: Pointer, first: int, count: int, piece: int, pieces: int) -> None:
    """The sum over one piece of the inputs. Pieces after the first go to `partial_sums`."""
    batch, stride = work.settings.batch, op.stride
    low, high = share(op.inputs, lanes_of(work.weights), piece, pieces)
    weights = work.weights + op.weights
    out = work.values + (op.target * batch + first * stride)
    start, start_row = (weights + op.inputs * stride, 0) if op.has_bias else (out, stride)
    if piece:
        out, start, start_row = work.partial_sums + ((piece - 1) * batch + first) * stride, work.zeros, 0
    if op.source == INPUT and work.settings.sparse:
        for place in range(count):
            row = rows[first + place]
            begin = _first_entry(work.starts, work.indices, row, low)
            end = (
                work.starts[row + 1]
                if high == op.inputs
                else _first_entry(work.starts, work.indices, row, high)
            )
            base, sums = start + place * start_row, out + place * stride
            sparse_product(
                work.inputs + begin, work.indices + begin, end - begin, weights, stride, base, sums, op.units
            )
    else:
        source, right = _sources(work, op) + (first * op.source_stride + low), weights + low * stride
        operands = source, op.source_stride, 1, right, start, start_row, out
        multiply(Product(*operands, stride, count, high - low, op.units))


@kernel
def add_pieces(work: Work, op: Record, first: int, count: int) -> None:
    batch, stride = work.settings.batch, op.stride
    for piece in range(work.settings.pieces - 1):
        partial = work.partial_sums + (piece * batch + first) * stride
        add_to(work.values + (op.target * batch + first * stride), partial, count * stride)


@kernel
def backward(work: Work, op: Record, first: int, count: int) -> None:
    if op.source != INPUT:
        batch = work.settings.batch
        deltas = work.deltas + (op.target * batch + first * op.stride)
        out = work.deltas + (op.source * batch + first * op.source_stride)
        operands = deltas, op.stride, 1, work.mirror + op.mirror, work.zeros, 0, out
        multiply(Product(*operands, op.source_stride, count, op.units, op.inputs))


@kernel
def _sparse_gradients(
    work: Work, op: Record, rows: Pointer, count: int, deltas: Pointer, low: int, height: int
) -> None:
    """For each entry of inputs `low` onwards, add its example's deltas times its value to its row."""
    stride, cursors, upcoming = op.stride, work.cursors, work.cursors + count
    clear(work.workspace, height * stride)
    for place in range(count):
        if upcoming[place] < low + height:
            begin, end = work.starts[rows[place]], work.starts[rows[place] + 1]
            at = begin + cursors[place]
            while at < end and work.indices[at] < low + height:
                out = work.workspace + (work.indices[at] - low) * stride
                add_times(out, deltas + place * stride, work.inputs + at, op.units)
                at += 1
            cursors[place], upcoming[place] = at - begin, work.indices[at] if at < end else op.inputs


@kernel
def _skip_inputs_below(work: Work, rows: Pointer, count: int, low: int) -> None:
    """Point each example's cursor at its first entry for input `low` or later."""
    for place in range(count):
        row = rows[place]
        work.cursors[place] = _first_entry(work.starts, work.indices, row, low) - work.starts[row]
        work.cursors[count + place] = low


@kernel
def reflect_rows(
    weights: Pointer, stride: int, low: int, high: int, units: int, mirror: Pointer, mirror_stride: int
) -> None:
    """Bring the mirror up to date with some rows of weights, from a whole vector's boundary on."""
    for row in range(low, high, lanes_of(weights)):
        transpose_strip(weights + row * stride, stride, high - row, units, mirror + row, mirror_stride)


@kernel
def learn(work: Work, op: Record, rows: Pointer, count: int, part: int, rate: float, decay: float) -> None:
    """Find the gradient of one part of the layer's weights over the whole batch, and apply the rule."""
    settings, stride, lanes = work.settings, op.stride, lanes_of(work.weights)
    weights = work.weights + op.weights
    sources = _sources(work, op)
    deltas = work.deltas + op.target * settings.batch
    sparse = op.source == INPUT and settings.sparse != 0
    mirrored = op.source != INPUT and settings.rule != _ACCUMULATE

    one = work.zeros + settings.widest
    # The mirror is written a vector at a time, and the pieces of a wide layer are cut likewise.
    grain = lanes if mirrored or settings.pieces > 1 else 1
    low, high = share(op.inputs, grain, part, settings.parts)
    if sparse:
        _skip_inputs_below(work, rows, count, low)

    # The bias is the last row. Its input is always 1, and it is not penalised.
    end = high + (op.has_bias if part == settings.parts - 1 else 0)
    while low < end:
        is_bias = low == op.inputs
        height = 1 if is_bias else min(high - low, GRADIENT_ROWS)
        left, left_step = (one, 0) if is_bias else (sources + low, op.source_stride)
        gradients, factors, update_rows, update_columns = work.workspace, one, 1, height * stride
        if sparse and not is_bias:
            _sparse_gradients(work, op, rows, count, deltas, low, height)
        elif count == 1:  # One example's gradient is its inputs times its deltas, with nothing to sum.
            gradients, factors, update_rows, update_columns = deltas, left, height, op.units
        else:
            operands = left, 1, left_step, deltas, work.zeros, 0, gradients
            product = Product(*operands, stride, height, count, op.units)
            multiply_and_fetch(product, weights + low * stride, settings.weight_plane)
        move(
            settings,
            weights + low * stride,
            gradients,
            factors,
            update_rows,
            stride,
            update_columns,
            count,
            rate,
            0.0 if is_bias else settings.penalty,
            0.0 if is_bias else decay,
        )
        if mirrored and not is_bias:
            reflect_rows(
                weights, stride, low, low + height, op.units, work.mirror + op.mirror, op.source_stride
            )
        low += height
