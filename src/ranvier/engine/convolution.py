"""The convolution: a dense layer on every window of an image, which reads the windows where they lie."""

from ranvier.engine.codes import Rule
from ranvier.engine.dense import reflect_rows
from ranvier.engine.jit import kernel
from ranvier.engine.matmul import gathered_product, multiply
from ranvier.engine.pointers import Pointer
from ranvier.engine.rows import add_to, clear
from ranvier.engine.simd import Address, Index, emitted, lanes_of, loop
from ranvier.engine.tile import TILE_ROWS, Product
from ranvier.engine.updates import move
from ranvier.engine.work import Record, Work, share

_ACCUMULATE = int(Rule.accumulate)
# The errors of this many windows are found at a time, so that they stay in the nearest cache.
_WINDOWS_AT_ONCE = 2 * TILE_ROWS


@kernel
def forward(work: Work, op: Record, source: Pointer, target: Pointer, spare: Pointer) -> None:
    weights, pairs = work.weights + op.weights, work.tables + op.pairs
    for copy in range(op.copies):
        spare[pairs[2 * copy + 1]] = weights[pairs[2 * copy]]
    weights = spare if op.copies else weights
    rows, columns = work.tables + op.run_origins, work.tables + op.run_offsets
    stride, inputs, units = op.run_stride, op.run_inputs, op.run_channels
    bias = weights + inputs * stride
    gathered_product(source, rows, columns, weights, stride, bias, 0, target, units, op.runs, inputs, units)


@kernel
def add_gradient(
    work: Work, op: Record, source: Pointer, deltas: Pointer, sums: Pointer, spare: Pointer
) -> None:
    """The forward product with its two tables exchanged: a row for each weight, summed over the pixels."""
    rows, columns = work.tables + op.run_offsets, work.tables + op.run_origins
    stride, inputs, units = op.run_stride, op.run_inputs, op.run_channels
    total, pairs = sums + op.weights, work.tables + op.pairs
    out = spare if op.copies else total
    clear(spare, (inputs + 1) * stride if op.copies else 0)
    gathered_product(source, rows, columns, deltas, units, out, stride, out, stride, inputs, op.runs, units)
    one, bias = work.zeros + work.settings.widest, out + inputs * stride
    multiply(Product(one, 0, 0, deltas, bias, 0, bias, units, 1, op.runs, units))
    for copy in range(op.copies):
        total[pairs[2 * copy]] += spare[pairs[2 * copy + 1]]


@emitted
def _add_windows(
    windows: Address,
    stride: Index,
    count: Index,
    origins: Address,
    lines: Index,
    line: Index,
    line_stride: Index,
    maps: Address,
) -> None:
    with loop(count) as window:
        origin = maps + (origins + window).load_index()
        with loop(lines) as row, loop(line, maps.lanes) as at:
            more = (windows + (window * stride + row * line + at)).load()
            place = origin + (row * line_stride + at)
            place.store(place.load() + more.where(more.first(line - at), 0))


@kernel
def backward(work: Work, op: Record, deltas: Pointer, below: Pointer) -> None:
    """Carry each pixel's error to its window, and add up the windows where they overlap."""
    mirror, windows, stride = work.mirror + op.mirror, work.workspace, op.mirror_stride
    clear(below, op.source_size)
    for pixel in range(0, op.pixels, _WINDOWS_AT_ONCE):
        count, errors = min(op.pixels - pixel, _WINDOWS_AT_ONCE), deltas + pixel * op.channels
        operands = errors, op.channels, 1, mirror, work.zeros, 0, windows
        multiply(Product(*operands, stride, count, op.channels, op.inputs))
        origins = work.tables + (op.origins + pixel)
        _add_windows(windows, stride, count, origins, op.lines, op.line, op.line_stride, below)


@kernel
def learn(
    work: Work,
    op: Record,
    sums: Pointer,
    shards: int,
    shard_size: int,
    count: int,
    part: int,
    rate: float,
    decay: float,
) -> None:
    """Add up the shards' gradients for one part of the weights, in a fixed order, and apply the rule."""
    settings, stride, weights = work.settings, op.stride, work.weights + op.weights
    one = work.zeros + settings.widest
    low, high = share(op.inputs, lanes_of(weights), part, settings.parts)
    for is_bias in range(1 + (part == settings.parts - 1)):
        at, size = (op.inputs * stride, stride) if is_bias else (low * stride, (high - low) * stride)
        total = sums + (op.weights + at)
        for shard in range(1, shards):
            add_to(total, total + shard * shard_size, size)
        penalty, shrinkage = (0.0, 0.0) if is_bias else (settings.penalty, decay)
        move(settings, weights + at, total, one, 1, stride, size, count, rate, penalty, shrinkage)
    if op.mirror >= 0 and settings.rule != _ACCUMULATE:
        reflect_rows(weights, stride, low, high, op.channels, work.mirror + op.mirror, op.mirror_stride)
