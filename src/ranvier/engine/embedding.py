"""The operations that prepare a table's columns: select and squash, embed, and scale.

They fill one row: the selected columns, then `EMBEDDING_WIDTH` runs with a number for each embedded
column, then any projection. Each lane of a vector is one column.
"""

from collections.abc import Callable

from ranvier.engine.activations import ValueAndSlope
from ranvier.engine.codes import EMBEDDING_WIDTH, SQUASH_LIMIT, Basis
from ranvier.engine.elementary import cos_and_sin
from ranvier.engine.jit import kernel
from ranvier.engine.plan import EMBED, INPUT, SCALE, SELECT, UNIT_ROWS
from ranvier.engine.pointers import Pointer
from ranvier.engine.rows import pad_row, trim_row
from ranvier.engine.simd import Address, Index, Variable, Vector, cases, emitted, loop
from ranvier.engine.updates import move
from ranvier.engine.work import Record, Work, share

_FREQUENCY, _PHASE, _MIX = range(3)
# Further out the squashed value no longer changes, and its square could overflow.
_FAR = 1e15


def wave(angle: Vector) -> ValueAndSlope:
    cosine, sine = cos_and_sin(angle)
    return cosine, -sine


def ramp(z: Vector) -> ValueAndSlope:
    return z.at_least(-1).at_most(1), z.like(1).where(abs(z) < 1, 0)


_BASES: dict[Basis, Callable[[Vector], ValueAndSlope]] = {Basis.wave: wave, Basis.ramp: ramp}


@emitted
def _squash(row: Address, count: Index, centres: Address, factors: Address) -> None:
    with loop(count, row.lanes) as at:
        z = ((row + at).load_first(count - at, 0) - (centres + at).load()) * (factors + at).load()
        z = z.at_least(-_FAR).at_most(_FAR)
        (row + at).store_first(count - at, z / (1 + z * z * SQUASH_LIMIT**-2).sqrt())


@emitted
def _embed(
    row: Address, out: Address, count: Index, weights: Address, stride: Index, units: Index, code: Index
) -> None:
    for basis in cases(code, _BASES):
        with loop(count, row.lanes) as at:
            z = (row + at).load_first(count - at, 0)
            sums = [Variable(row.zero()) for _ in range(EMBEDDING_WIDTH)]
            with loop(units) as unit:
                own = [(weights + ((unit * UNIT_ROWS + k) * stride + at)).load() for k in range(UNIT_ROWS)]
                value = _BASES[basis](own[_FREQUENCY] * z + own[_PHASE])[0]
                for total, mix in zip(sums, own[_MIX:], strict=True):
                    total.value += mix * value
            for run, total in enumerate(sums):
                (out + (count * run + at)).store_first(count - at, total.value)


@emitted
def _unit_gradients(
    rows: Address,
    deltas: Address,
    row_stride: Index,
    n_rows: Index,
    count: Index,
    weights: Address,
    stride: Index,
    code: Index,
    out: Address,
) -> None:
    """Of one unit of every embedded column. Its value is worked out again, which is quicker than storing."""
    for basis in cases(code, _BASES):
        with loop(count, rows.lanes) as at:
            own = [(weights + (stride * k + at)).load() for k in range(UNIT_ROWS)]
            sums = [Variable(rows.zero()) for _ in range(UNIT_ROWS)]
            with loop(n_rows) as row:
                place = row * row_stride + at
                z = (rows + place).load_first(count - at, 0)
                value, slope = _BASES[basis](own[_FREQUENCY] * z + own[_PHASE])
                back = rows.zero()
                for run in range(EMBEDDING_WIDTH):
                    delta = (deltas + (place + count * run)).load_first(count - at, 0)
                    sums[_MIX + run].value += delta * value
                    back += delta * own[_MIX + run]
                sums[_FREQUENCY].value += back * slope * z
                sums[_PHASE].value += back * slope
            for k, total in enumerate(sums):
                (out + (stride * k + at)).store(total.value)


@emitted
def _multiply(rows: Address, factors: Address, n_rows: Index, stride: Index, out: Address) -> None:
    with loop(n_rows) as row, loop(stride, rows.lanes) as at:
        (out + (row * stride + at)).store((rows + (row * stride + at)).load() * (factors + at).load())


@emitted
def _sum_products(rows: Address, deltas: Address, n_rows: Index, stride: Index, out: Address) -> None:
    with loop(stride, rows.lanes) as at:
        total = Variable(rows.zero())
        with loop(n_rows) as row:
            total.value += (rows + (row * stride + at)).load() * (deltas + (row * stride + at)).load()
        (out + at).store(total.value)


@kernel
def _gather(work: Work, op: Record, example: int, row: Pointer) -> None:
    """The table lists the selected inputs, and then each input's place among them or -1."""
    columns = work.tables + op.table
    if work.settings.sparse:
        for at in range(op.selected):
            row[at] = 0.0
        for entry in range(work.starts[example], work.starts[example + 1]):
            place = columns[op.selected + work.indices[entry]]
            if place >= 0:
                row[place] = work.inputs[entry]
    else:
        inputs = work.inputs + example * work.settings.width
        for at in range(op.selected):
            row[at] = inputs[columns[at]]


@kernel
def forward(work: Work, op: Record, rows: Pointer, first: int, count: int) -> None:
    batch, weights, stride = work.settings.batch, work.weights + op.weights, op.weight_stride
    source = work.values + (op.source * batch + first * op.source_stride)
    target = work.values + (op.target * batch + first * op.stride)
    if op.kind == SCALE:
        _multiply(source, weights, count, stride, target)
        return
    for place in range(count):
        row = target + place * op.stride
        if op.kind == EMBED:
            _embed(row, row + op.selected, op.embedded, weights, stride, op.basis_units, op.activation)
            continue
        _gather(work, op, rows[first + place], row)
        _squash(row, op.selected, weights, weights + stride)
        if op.source != INPUT:
            trim_row(source + place * op.source_stride, op.inputs, row + (op.units - op.inputs))


@kernel
def backward(work: Work, op: Record, first: int, count: int) -> None:
    """Only a projection has weights below the selected columns, so only it needs their deltas."""
    batch = work.settings.batch
    source = work.deltas + (op.source * batch + first * op.source_stride)
    target = work.deltas + (op.target * batch + first * op.stride)
    if op.kind == SCALE:
        _multiply(target, work.weights + op.weights, count, op.stride, source)
    elif op.kind == SELECT and op.source != INPUT:
        for place in range(count):
            projected = target + (place * op.stride + op.units - op.inputs)
            pad_row(projected, op.inputs, source + place * op.source_stride)


@kernel
def learn(work: Work, op: Record, count: int, part: int, rate: float, decay: float) -> None:
    settings, stride, gradients = work.settings, op.weight_stride, work.workspace
    values, deltas = work.values + op.source * settings.batch, work.deltas + op.target * settings.batch
    is_scale = op.kind == SCALE
    size = stride if is_scale else UNIT_ROWS * stride
    low, high = share(1 if is_scale else op.basis_units, 1, part, settings.parts)
    for unit in range(low, high):
        weights = work.weights + (op.weights + unit * size)
        if is_scale:
            _sum_products(values, deltas, count, stride, gradients)
        else:
            outputs, basis = deltas + op.selected, op.activation
            _unit_gradients(values, outputs, op.stride, count, op.embedded, weights, stride, basis, gradients)
        one = work.zeros + settings.widest
        move(settings, weights, gradients, one, 1, stride, size, count, rate, 0.0, decay * is_scale)
