"""Which kinds a table gets, at what size, and on how many folds. Only its shape and its targets decide."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ranvier.estimators.auto import kinds
from ranvier.estimators.auto.kinds import Effort, Embedded, Kind, Plain
from ranvier.estimators.auto.table import Table
from ranvier.estimators.defaults import second_order_cost

FEWEST_ROWS_TO_SPLIT = 10
_FEW_ROWS = 60  # A fold of these is too small to stop by.
# The kinds were tuned at about this many rows. More get larger batches, and fewer epochs and folds.
_USUAL_ROWS = 5000
_SMALLEST_BATCH, _LARGEST_BATCH = 24, 512
_FEWEST_STEPS_PER_EPOCH = 10
_ROWS_IN_ALL_FOLDS = 40_000  # for each fold of the effort
_FULL_WIDTH_FROM_ROWS = 2000
_NARROWEST = 64
_WIDTH_STEP = 16
# Past this many inputs, most may be noise that would drown the rest.
_MANY_INPUTS = 50
_VERY_MANY_INPUTS, _KINDS_IF_VERY_WIDE = 1000, 2
# A step moves all of a projection's weights, which costs what one row does for this many inputs.
_INPUTS_PER_ROW = 100
_MOST_EXACT_WEIGHTS = 250
_MOST_PENALISED_WEIGHTS = 30_000
_FEWEST_UNITS = 4
# Smoothing shrinks where fewer than this share of the rows lie outside the commonest class.
_BALANCED = 0.25


def count_folds(table: Table, effort: Effort) -> int:
    if table.n_rows < FEWEST_ROWS_TO_SPLIT:
        return 0
    return min(math.ceil(effort.folds * _ROWS_IN_ALL_FOLDS / table.n_in_all), effort.folds, table.n_groups)


def portfolio(table: Table, effort: Effort) -> list[Kind]:
    if not count_folds(table, effort):
        return [_penalised(table)]
    listed = list(kinds.FOR_CLASSES if table.has_classes else kinds.FOR_NUMBERS)[: effort.kinds]
    if table.n_inputs > _VERY_MANY_INPUTS:  # Every kind now costs more, and they differ less.
        listed[_KINDS_IF_VERY_WIDE:] = [kinds.PROJECTED]
    if table.n_inputs > _MANY_INPUTS:
        listed.append(replace(listed[0], name=f"screened {listed[0].name}", screened=True, projects=False))
    chosen: list[Kind] = [_sized(kind, table, effort) for kind in listed]
    if table.stored:  # The other kinds need all rows in memory.
        return chosen
    room = (_MOST_EXACT_WEIGHTS - table.n_outputs) // (table.n_inputs + 1 + table.n_outputs)
    if table.n_rows < _FEW_ROWS and effort.exact_cost:
        chosen.append(_penalised(table))
    exact = [kinds.LINEAR]
    if room >= _FEWEST_UNITS:
        bayesian = kinds.BAYESIAN_FOR_CLASSES if table.has_classes else kinds.BAYESIAN_FOR_NUMBERS
        exact.append(replace(bayesian, hidden=(min(room, *bayesian.hidden),)))
    return chosen + [kind for kind in exact if _exact_cost(kind, table) <= effort.exact_cost]


def longer(kind: Embedded, effort: Effort) -> Embedded:
    """For a winner that was still improving when its time was up."""
    if effort.longer == 1:
        return kind
    epochs, steps = effort.longer * kind.epochs, round(effort.longer * kind.fewest_steps)
    return replace(kind, name=f"long {kind.name}", epochs=epochs, fewest_steps=steps)


def _sized(kind: Embedded, table: Table, effort: Effort) -> Embedded:
    growth = math.sqrt(max(table.n_in_all / _USUAL_ROWS, 1))
    width = effort.width * math.sqrt(min(table.n_in_all / _FULL_WIDTH_FROM_ROWS, 1))
    most_batch = max(table.n_in_all // _FEWEST_STEPS_PER_EPOCH, _SMALLEST_BATCH)
    hidden = (max(_WIDTH_STEP * round(units * width / _WIDTH_STEP), _NARROWEST) for units in kind.hidden)
    return replace(
        kind,
        hidden=tuple(hidden),
        epochs=max(kind.epochs * effort.epochs / growth, 1),
        fewest_steps=effort.fewest_steps,
        batch=min(
            max(round(kind.batch * growth), table.n_inputs // _INPUTS_PER_ROW), most_batch, _LARGEST_BATCH
        ),
        smoothing=kind.smoothing and kind.smoothing * min(_minority_share(table) / _BALANCED, 1),
    )


def _penalised(table: Table) -> Plain:
    room = max(_MOST_PENALISED_WEIGHTS // table.n_inputs, _FEWEST_UNITS)
    return replace(kinds.PENALISED, hidden=(min(room, *kinds.PENALISED.hidden),))


def _minority_share(table: Table) -> float:
    shares = table.means
    return 1 - float(shares.max() if table.link == "softmax" else np.maximum(shares, 1 - shares).mean())


def _exact_cost(kind: Plain, table: Table) -> float:
    sizes = table.n_inputs, *kind.hidden, table.n_outputs
    weights = sum((below + 1) * units for below, units in pairwise(sizes))
    return second_order_cost(table.n_rows * table.n_outputs, weights)
