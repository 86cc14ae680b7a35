"""The rules by which a layer of threshold units learns from one example at a time."""

from typing import Any, NamedTuple

import numpy as np

from ranvier.engine.codes import UnitRule
from ranvier.engine.host import CACHE_LINE
from ranvier.engine.jit import INTEGER, entry, fused, kernel, reads, writes
from ranvier.engine.pointers import Pointer, start_of
from ranvier.engine.randomness import shuffle
from ranvier.engine.simd import Address, Index, Variable, Vector, call, emitted, lanes_of, loop, prefetch
from ranvier.engine.skipping import sparse_product

_ROSENBLATT, _DELTA, _POCKET, _AVERAGED = map(int, UnitRule)

# The target of a unit that an example says nothing about.
BLANK = -1

STATE = np.dtype(
    [
        ("rule", np.int64),
        ("rate", np.float64),
        ("low", np.float64),  # the output of a unit that does not fire: 0 or -1
        ("width", np.int64),
        ("weighted", np.int64),  # Otherwise there is one row weight for all.
        ("shuffle", np.int64),
        ("seed", np.int64),
        ("epoch", np.int64),
        ("last_epoch", np.int64),
        ("at", np.int64),  # the next place in the epoch
        ("wrong", np.int64),  # examples so far in the epoch
        ("steps", np.int64),
        ("credit", np.int64),  # how many rows the pockets may still look at in mid-epoch
        ("overflowed", np.int64),
    ]
)
# What goes with a unit's pocket: the errors of the weights in it and their run of right answers; the run
# of the present weights, and whether their errors have been counted.
ERRORS, _BEST_RUN, _RUN, _TRIED, POCKET_SIZE = range(5)
# Columns of a logged step. The unit's weights after the step follow, with the bias last.
EXAMPLE, TARGET, OUTPUT, LOGGED = range(4)

_SHORT_ROW = 6
_CREDIT_PER_STEP = 2
_ROWS_AHEAD, _LINES_AHEAD = 8, 32
_PER_LINE = CACHE_LINE // 8
# Two orders of adding n terms differ by less than n times this share of the terms' total size.
_ROUNDING = 2.0**-51
_UNDERFLOW = 1e-290


class _Rows(NamedTuple):
    values: Pointer
    indices: Pointer  # for dense rows, 0, 1, 2 ...
    starts: Pointer
    scratch: Pointer
    width: int
    bias: int  # its place among a unit's weights
    sparse: bool


class _Epoch(NamedTuple):
    visits: Pointer
    order: Pointer
    size: int
    targets: Pointer
    units: int
    weights: Pointer
    weighted: int


def _across(vector: Vector) -> Vector:
    """The sum of the lanes, in each of them."""
    for bit in range(vector.lanes.bit_length() - 1):
        vector += vector.shuffle(vector, [lane ^ 1 << bit for lane in range(vector.lanes)])
    return vector


@emitted
def _sum_and_size(values: Address, weights: Address, whole: Index, count: Index, out: Address) -> None:
    """Store a vector of the dot product, and one of the sum of its terms' sizes."""
    lanes = values.lanes
    totals, sizes = ([Variable(values.zero()) for _ in range(2)] for _ in range(2))

    def add(side: int, term: Vector) -> None:
        totals[side].value += term
        sizes[side].value += abs(term)

    with loop(whole, 2 * lanes) as at:
        for side in range(2):
            add(side, (values + at + side * lanes).load() * (weights + at + side * lanes).load())
    with loop(count - whole, lanes) as at:
        add(0, (values + whole + at).load_first(count - whole - at, 0) * (weights + whole + at).load())
    for place, (first, second) in enumerate((totals, sizes)):
        (out + place * lanes).store(_across(first.value + second.value))


@emitted
def _sum_in_order(values: Address, weights: Address, count: Index, bias: Address, out: Address) -> None:
    total = Variable(bias.load_one())
    with loop(count) as at:
        # Written with operators, these would not fuse as the product's do, and so would round otherwise.
        terms = (values + at).load_one().value, (weights + at).load_one().value, (so_far := total.value).value
        total.value = so_far.like(call(out.builder, f"llvm.fmuladd.{so_far.suffix}", terms[0].type, *terms))
    out.store(total.value)


@emitted
def _add_dense(weights: Address, values: Address, count: Index, factor: Vector) -> None:
    with loop(count, weights.lanes) as at:
        (weights + at).store((weights + at).load() + factor * (values + at).load_first(count - at, 0))


@fused
def _place(rows: _Rows, row: int) -> tuple[int, int]:
    """Where a row's values start, and how many there are."""
    begin, count = row * rows.width, rows.width
    if rows.sparse:
        begin, count = rows.starts[row], rows.starts[row + 1] - rows.starts[row]
    return begin, count


@kernel
def _sum_as_predicted(values: Pointer, indices: Pointer, count: int, weights: Pointer, rows: _Rows) -> float:
    sparse_product(values, indices, count, weights, 1, weights + rows.bias, rows.scratch, 1)
    return rows.scratch[0]


@fused
def _weighted_sum(rows: _Rows, begin: int, count: int, weights: Pointer) -> float:
    """A unit's sum, on the same side of 0 as prediction finds it.

    Prediction adds term by term, which is slow for one long row. Only a sum near 0 needs that order.
    """
    values, indices = rows.values + begin, rows.indices + begin * rows.sparse
    if count <= _SHORT_ROW and not rows.sparse:
        _sum_in_order(values, weights, count, weights + rows.bias, rows.scratch)
        return rows.scratch[0]
    total, size = weights[rows.bias], abs(weights[rows.bias])
    if rows.sparse:
        other_total = other_size = 0.0
        for at in range(count):
            term = values[at] * weights[indices[at]]
            # Taking turns halves the wait for the last addition.
            total, other_total, size, other_size = other_total, total + term, other_size, size + abs(term)
        total, size = total + other_total, size + other_size
    else:
        lanes = lanes_of(values)
        _sum_and_size(values, weights, count & -(2 * lanes), count, rows.scratch)
        total, size = total + rows.scratch[0], size + rows.scratch[lanes]
    if not abs(total) > (count + 2) * _ROUNDING * size + _UNDERFLOW:
        total = _sum_as_predicted(values, indices, count, weights, rows)
    return total


@fused
def _add_row(rows: _Rows, begin: int, count: int, weights: Pointer, factor: float) -> None:
    if rows.sparse:
        for at in range(begin, begin + count):
            weights[rows.indices[at]] += factor * rows.values[at]
    else:
        _add_dense(weights, rows.values + begin, count, factor)
    weights[rows.bias] += factor


@fused
def _fetch(rows: _Rows, row: int) -> None:
    begin, count = _place(rows, row)
    for at in range(begin, begin + min(count + _PER_LINE - 1, _LINES_AHEAD * _PER_LINE), _PER_LINE):
        prefetch(rows.values + at)
        if rows.sparse:
            prefetch(rows.indices + at)


@kernel
def _try_for_pocket(rows: _Rows, epoch: _Epoch, unit: int, weights: Pointer, pocket: Pointer) -> int:
    """The ratchet: keep these weights if they make fewer errors. Gives how many rows it looked at."""
    errors, seen, fewest = 0.0, 0, pocket[ERRORS]
    while seen < epoch.size and errors < fewest:
        row = epoch.visits[seen]
        begin, count = _place(rows, row)
        fires = _weighted_sum(rows, begin, count, weights) > 0
        errors += epoch.weights[row * epoch.weighted] * (epoch.targets[row * epoch.units + unit] == 1 - fires)
        seen += 1
    if errors < fewest:
        pocket[ERRORS], pocket[_BEST_RUN] = errors, pocket[_RUN]
        for at in range(rows.bias + 1):
            weights[epoch.units * (rows.bias + 1) + at] = weights[at]
    pocket[_TRIED] = 1
    return seen


@fused
def _take_steps(
    state: Any,
    rule: int,
    n_units: int,
    rows: _Rows,
    epoch: _Epoch,
    planes: Pointer,
    pockets: Pointer,
    log: Pointer,
    is_logged: bool,
    budget: int,
) -> int:
    """Go on with an epoch, and give what is left of the budget."""
    low, stride = state.low, rows.bias + 1
    rate, at, steps, wrong, credit = state.rate * (1 - low), state.at, state.steps, state.wrong, state.credit
    while budget > 0 and at < epoch.size:
        if at + 2 * _ROWS_AHEAD < epoch.size:
            if rows.sparse:
                prefetch(rows.starts + epoch.order[at + 2 * _ROWS_AHEAD])
            _fetch(rows, epoch.order[at + _ROWS_AHEAD])
            prefetch(epoch.targets + epoch.order[at + _ROWS_AHEAD] * n_units)
        row, is_wrong = epoch.order[at], False
        begin, count = _place(rows, row)
        at += 1
        for unit in range(n_units):
            weights = planes + unit * stride
            target, total = epoch.targets[row * n_units + unit], _weighted_sum(rows, begin, count, weights)
            if total - total != 0:
                state.overflowed = 1
            misses = target == 1 - (total > 0)
            output, slope = np.float64(total > 0), 1.0
            if rule == _DELTA:
                output = 1 / (1 + np.exp(-total))
                slope = (1 - low) * output * (1 - output)
            if misses or (rule == _DELTA and target != BLANK):
                change = rate * (target - output) * slope * epoch.weights[row * epoch.weighted]
                _add_row(rows, begin, count, weights, change)
                if rule == _AVERAGED:
                    _add_row(rows, begin, count, weights + n_units * stride, change * steps)
            if rule == _POCKET:
                pocket = pockets + unit * POCKET_SIZE
                pocket[_RUN], pocket[_TRIED] = (
                    (pocket[_RUN] + 1) * (1 - misses),
                    pocket[_TRIED] * (1 - misses),
                )
                credit += _CREDIT_PER_STEP
                is_due = at == epoch.size or (pocket[_RUN] > pocket[_BEST_RUN] and credit > 0)
                if is_due and not pocket[_TRIED]:
                    seen = _try_for_pocket(rows, epoch, unit, weights, pocket)
                    credit, budget = credit - seen, budget - seen // n_units
            if is_logged:
                log[EXAMPLE], log[OUTPUT] = row, low + (1 - low) * output
                log[TARGET] = np.nan if target == BLANK else low + (1 - low) * target
                for place in range(rows.width):
                    log[LOGGED + place] = weights[place]
                log[LOGGED + rows.width] = weights[rows.bias]
                log = log + (LOGGED + rows.width + 1)
            is_wrong |= misses
        steps, wrong, budget = steps + 1, wrong + is_wrong, budget - 1
    state.at, state.steps, state.wrong, state.credit = at, steps, wrong, credit
    return budget


@entry(
    lambda dtype: (
        writes(STATE),
        reads(dtype),
        reads(np.int32),
        reads(np.int64),
        reads(np.int8, 2),
        reads(dtype),
        reads(np.int64),
        writes(np.int64),
        writes(dtype, 3),
        writes(dtype, 2),
        writes(dtype),
        writes(np.int64),
        writes(dtype, 3),
        INTEGER,
        writes(np.int64),
        INTEGER,
    )
)
def learn(
    states: np.ndarray,
    values: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    row_weights: np.ndarray,
    visits: np.ndarray,
    order: np.ndarray,
    planes: np.ndarray,
    pockets: np.ndarray,
    scratch: np.ndarray,
    mistakes: np.ndarray,
    log: np.ndarray,
    budget: int,
    _callers: np.ndarray,
    _thread: int,
) -> None:
    """Take steps until an epoch has no mistakes, `last_epoch` is reached or `budget` rows have been seen.

    `planes[0]` has a padded row of weights for each unit. `planes[1]` has those in the pockets, or for the
    average the sum of each change times the steps before it. Each finished epoch adds to `mistakes`.
    """
    state, (_, n_units, stride), n_visits = states[0], planes.shape, visits.size
    first_epoch, first_step = state.epoch, state.steps
    weights = start_of(planes)
    dense = _Rows(
        start_of(values),
        start_of(indices),
        start_of(starts),
        start_of(scratch),
        state.width,
        stride - 1,
        False,
    )
    rows = _Rows(
        dense.values, dense.indices, dense.starts, dense.scratch, dense.width, dense.bias, starts.size > 0
    )
    is_usual = state.rule == _ROSENBLATT and n_units == 1 and not rows.sparse and not log.size
    epoch = _Epoch(
        start_of(visits),
        start_of(order),
        n_visits,
        start_of(targets),
        n_units,
        start_of(row_weights),
        state.weighted,
    )
    while budget > 0 and state.epoch < state.last_epoch:
        if state.at == 0:
            for place in range(n_visits):
                order[place] = visits[place]
            if state.shuffle:
                shuffle(order, state.seed, state.epoch)
        logged = start_of(log) + (state.steps - first_step) * n_units * log.shape[2]
        if is_usual:  # Compiled with these as constants, a step on a short row takes a third less time.
            budget = _take_steps(state, _ROSENBLATT, 1, dense, epoch, weights, weights, logged, False, budget)
        else:
            budget = _take_steps(
                state,
                state.rule,
                n_units,
                rows,
                epoch,
                weights,
                start_of(pockets),
                logged,
                log.size > 0,
                budget,
            )
        if state.at == n_visits:
            mistakes[state.epoch - first_epoch] = state.wrong
            budget *= state.wrong > 0
            state.epoch, state.wrong, state.at = state.epoch + 1, 0, 0
