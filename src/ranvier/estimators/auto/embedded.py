"""The starting weights of an `Embedded` kind, and how fast each may move."""

import math

import numpy as np

from ranvier.engine.codes import SQUASH_LIMIT
from ranvier.estimators.auto.kinds import Embedded
from ranvier.estimators.auto.table import Table
from ranvier.network.layers import Dense, Embedding, EmbeddingWeights
from ranvier.network.network import Architecture, Network

# Other inputs reach the network through the projection alone.
_MOST_COLUMNS, _MOST_EMBEDDED = 200, 100
_PROJECTED = range(16, 65)
_SCREENED = range(8, 33)
_QUANTILE_ROWS, _LEVELLING_ROWS = 2048, 128
_BIAS_PACE = 0.1
# An embedding of ramps starts as the column's rank, spread over about plus and minus this.
_RANK_REACH = 2
_ROWS_PER_BIAS = 5
_RAREST_CLASS = 1e-4


def start(
    kind: Embedded, table: Table, rows: np.ndarray, random: np.random.Generator
) -> tuple[Network, np.ndarray]:
    """A network suited to `rows`, and the pace of each of its weights."""
    columns = _choose_columns(kind, table, rows)
    sampled = random.choice(rows, min(rows.size, _QUANTILE_ROWS), replace=False)
    ordered = np.sort(table.values(sampled, columns), axis=0)
    is_number = (np.diff(ordered, axis=0) > 0).sum(axis=0) > 1  # Two values leave no shape to learn.
    order = np.argsort(~is_number, kind="stable")
    projects = columns.size < table.n_inputs and kind.projects
    first = Embedding(
        tuple(columns[order].tolist()),
        min(int(is_number.sum()), _MOST_EMBEDDED) if kind.basis else 0,
        kind.basis or "wave",
        kind.basis_units,
        _within(2 * table.n_outputs, _PROJECTED) if projects else 0,
    )
    hidden = [Dense(units, kind.activation, kind.dropout) for units in kind.hidden]
    architecture = Architecture(table.n_inputs, (first, *hidden, Dense(table.n_outputs)))

    flat, paces = np.zeros((2, architecture.n_weights), np.float32)
    weights, pace = (first.parts(architecture.by_layer(array)[0][1]) for array in (flat, paces))
    _start_embedding(kind, weights, ordered[:, order], random)
    pace.projection[:], pace.scales[:], pace.mixes[:] = (
        table.filled_per_row**-0.5,
        kind.scale_pace,
        kind.embedding_pace,
    )
    if kind.basis == "wave":
        pace.frequencies[:], pace.phases[:] = 2 * np.pi * kind.embedding_pace, kind.embedding_pace
    for _, (matrix,) in architecture.by_layer(paces)[1:]:
        matrix[:-1], matrix[-1] = (len(matrix) - 1) ** -0.5, _BIAS_PACE

    *matrices, last = (matrix for _, (matrix,) in architecture.by_layer(flat)[1:])
    inputs = table.inputs(sampled[:_LEVELLING_ROWS])
    for depth, matrix in enumerate(matrices):
        _level(matrix, Network(architecture, flat).hidden(inputs)[depth - len(matrices) - 1], random)
    if table.has_classes:
        shares = table.means.clip(_RAREST_CLASS, 1 - _RAREST_CLASS)
        last[-1] = np.log(shares if table.link == "softmax" else shares / (1 - shares))
    return Network(architecture, flat), paces


def _within(count: int, allowed: range) -> int:
    return min(max(count, allowed[0]), allowed[-1])


def _choose_columns(kind: Embedded, table: Table, rows: np.ndarray) -> np.ndarray:
    if table.n_inputs <= _MOST_COLUMNS and not kind.screened:
        return np.arange(table.n_inputs)
    relevance = table.relevance(rows)
    # The largest of this many squared normal values is seldom above twice the logarithm of their number.
    beyond_chance = int((relevance > 2 * math.log(table.n_inputs)).sum())
    count = _within(beyond_chance, _SCREENED) if kind.screened else _MOST_COLUMNS
    return np.argsort(-relevance, kind="stable")[:count]


def _start_embedding(
    kind: Embedded, weights: EmbeddingWeights, ordered: np.ndarray, random: np.random.Generator
) -> None:
    def quantiles(levels: np.ndarray) -> np.ndarray:
        return ordered[np.rint(levels * (len(ordered) - 1)).astype(int)]

    least, low, middle, high, most = quantiles(np.linspace(0, 1, 5))
    spread = np.where(high > low, high - low, (most - least) / 2)
    weights.centres[:], weights.factors[:] = middle, 1 / np.where(spread > 1e-20, spread, 1)
    weights.scales[:] = 1
    units, embedded = weights.phases.shape
    weights.mixes[:] = random.uniform(-1, 1, weights.mixes.shape) / math.sqrt(units)
    if kind.basis == "wave":
        weights.frequencies[:] = random.normal(0, kind.roughness, (units, embedded))
        weights.phases[:] = random.uniform(-np.pi, np.pi, (units, embedded))
        return
    # Each ramp rises between two quantiles. They are shifted, so that members bend in different places.
    levels = np.r_[0, (np.arange(1, units) + random.uniform(-0.5, 0.5)) / units, 1]
    knots = ((quantiles(levels).astype(float) - middle) * weights.factors)[:, :embedded]
    knots /= np.hypot(1, knots / SQUASH_LIMIT)
    halves = np.diff(knots, axis=0) / 2
    np.divide(1, halves, out=weights.frequencies, where=halves > 1e-4)
    weights.phases[:] = -(knots[:-1] + halves) * weights.frequencies
    weights.mixes[:] *= kind.roughness
    weights.mixes[:, 0] += _RANK_REACH / units


def _level(matrix: np.ndarray, below: np.ndarray, random: np.random.Generator) -> None:
    """Give each unit a sum that varies by 1 over these rows, and is 0 somewhere among them."""
    weights = random.standard_normal(matrix[:-1].shape, np.float32)
    sums = below @ weights
    deviations = sums.std(axis=0)
    deviations = np.where(deviations > 1e-3, deviations, math.sqrt(len(weights)))
    shares = random.dirichlet(np.ones(_ROWS_PER_BIAS), matrix.shape[1]).T
    drawn = np.take_along_axis(sums, random.integers(len(sums), size=shares.shape), axis=0)
    matrix[:-1], matrix[-1] = weights / deviations, -(drawn * shares).sum(axis=0) / deviations
