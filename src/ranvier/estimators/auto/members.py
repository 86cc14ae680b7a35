"""From a kind and some rows to a problem for a solver."""

import numpy as np

from ranvier.engine.examples import Inputs
from ranvier.estimators.auto.kinds import Kind
from ranvier.estimators.auto.table import Table
from ranvier.network.initialise import random_network
from ranvier.network.layers import Dense, Embedding
from ranvier.network.network import Architecture, Network
from ranvier.solvers.problem import Problem, Sample
from ranvier.solvers.recipe import Recipe

_GLANCE_ROWS = 2048
_MOST_EMBEDDED = 100
_PROJECTED = 16
_BIAS_PACE = 0.1


def prepare(
    kind: Kind,
    table: Table,
    rows: np.ndarray,
    held: np.ndarray,
    random: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Problem, Recipe]:
    if kind.solver != "adamw":
        hidden = [Dense(units, kind.activation) for units in kind.hidden]
        architecture = Architecture(table.n_inputs, (*hidden, Dense(table.n_outputs)))
        network = random_network(architecture, np.dtype(float), random, spread=kind.solver == "bayes")
        problem = Problem(network, Sample(table.precise, rows), n_jobs=n_jobs)
        return problem, Recipe(
            kind.solver, kind.iterations, alpha=kind.alpha, patience=10 if kind.solver == "bayes" else np.inf
        )
    glance = random.permutation(rows)[:_GLANCE_ROWS]
    columns = np.arange(table.n_inputs)
    if table.n_inputs > kind.columns:
        columns = np.argsort(-table.relevance(rows), kind="stable")[: kind.columns]
    sample = np.sort(table.sample(glance, columns), axis=0)
    is_number = (np.diff(sample, axis=0) > 0).sum(axis=0) > 1
    order = np.argsort(~is_number, kind="stable")
    columns, sample = columns[order], sample[:, order]
    embedded = min(int(is_number.sum()), _MOST_EMBEDDED) if kind.basis else 0
    projected = _PROJECTED if kind.project and columns.size < table.n_inputs else 0
    first = Embedding(tuple(columns.tolist()), embedded, kind.basis or "wave", kind.basis_units, projected)
    hidden = [Dense(units, kind.activation, kind.dropout) for units in kind.hidden]
    architecture = Architecture(table.n_inputs, (first, *hidden, Dense(table.n_outputs)))
    flat, paces = np.zeros((2, architecture.n_weights), np.float32)
    (_, matrices), *dense = architecture.by_layer(flat)
    (_, pace_matrices), *dense_paces = architecture.by_layer(paces)
    parts, pace = first.parts(matrices), first.parts(pace_matrices)

    def quantiles(levels: list[float] | np.ndarray) -> np.ndarray:
        return sample[np.round(np.asarray(levels) * (len(sample) - 1)).astype(int)]

    least, low, middle, high, most = quantiles([0, 0.25, 0.5, 0.75, 1])
    spread = np.where(high > low, high - low, (most - least) / 2)
    parts.centres[:], parts.factors[:] = middle, 1 / np.where(spread > 1e-20, spread, 1)
    parts.scales[:], pace.scales[:] = 1, kind.scale_pace
    pace.projection[:] = _BIAS_PACE
    pace.mixes[:] = pace.phases[:] = kind.embedding_pace
    pace.frequencies[:] = 2 * np.pi * kind.embedding_pace
    if kind.basis == "wave":
        parts.frequencies[:] = random.normal(0, kind.frequency, parts.frequencies.shape)
        parts.phases[:] = random.uniform(-np.pi, np.pi, parts.phases.shape)
        parts.mixes[:] = random.uniform(-1, 1, parts.mixes.shape) / np.sqrt(kind.basis_units)
    elif kind.basis == "ramp":
        levels = (np.arange(kind.basis_units + 1) + random.uniform(-0.5, 0.5)) / kind.basis_units
        levels[[0, -1]] = 0, 1
        z = ((quantiles(levels) - middle) * parts.factors)[:, :embedded]
        z /= np.sqrt(1 + (z / 3) ** 2)
        halves = np.diff(z, axis=0) / 2
        parts.frequencies[:] = np.where(halves > 1e-4, 1 / halves.clip(1e-4), 0)
        parts.phases[:] = -(z[:-1] + halves) * parts.frequencies
        parts.mixes[:] = random.uniform(-1, 1, parts.mixes.shape) / np.sqrt(kind.basis_units) * kind.frequency
        pace.frequencies[:] = pace.phases[:] = 0
    inputs = table.examples.inputs
    few = Inputs.dense(inputs.take(glance[:128]))
    for depth, ((_, (matrix,)), (_, (pace_matrix,))) in enumerate(zip(dense, dense_paces, strict=True)):
        pace_matrix[:-1], pace_matrix[-1] = 1 / np.sqrt(len(matrix) - 1), _BIAS_PACE
        if depth == len(hidden):
            break
        below = Network(architecture, flat).hidden(few)[depth - len(dense)]
        weights = random.standard_normal(matrix[:-1].shape, np.float32)
        sums = below @ weights
        deviation = np.where(sums.std(axis=0) > 1e-3, sums.std(axis=0), np.sqrt(len(weights)))
        shares = random.dirichlet(np.ones(5), matrix.shape[1]).T
        centres = (np.take_along_axis(sums, random.integers(len(sums), size=shares.shape), 0) * shares).sum(
            axis=0
        )
        matrix[:-1], matrix[-1] = weights / deviation, -centres / deviation
    examples = table.examples._replace(loss_parameter=kind.smoothing)
    validation = Sample(examples, held) if held.size and not kind.last else None
    problem = Problem(
        Network(architecture, flat), Sample(examples, rows), validation, paces=paces, n_jobs=n_jobs
    )
    batch = min(kind.batch, rows.size)
    steps = max(kind.epochs * rows.size / batch, kind.fewest_steps)
    return problem, Recipe(
        "adamw",
        kind.iterations,
        judge="validation_loss" if validation else "training_loss",
        batch_size=batch,
        rate=kind.rate,
        schedule=kind.schedule,
        beta_2=0.95,
        weight_decay=kind.decay,
        fade=True,
        average=kind.average,
        iteration_steps=int(np.ceil(steps / kind.iterations)),
    )
