"""From a kind and some rows to a problem for a solver."""

import math

import numpy as np

from ranvier.estimators import defaults
from ranvier.estimators.auto import embedded
from ranvier.estimators.auto.kinds import Embedded, Kind, Plain
from ranvier.estimators.auto.table import Table
from ranvier.network.initialise import random_network
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture
from ranvier.solvers.problem import Problem, Sample
from ranvier.solvers.recipe import Recipe

# The held-out rows are consulted this often. More often would fit their noise.
_ITERATIONS = 16
_FEWEST_STEPS_PER_ITERATION = 25
_MOST_ROWS_PER_ITERATION = 200_000  # so that a time limit is seen in good time
_BETA_2 = 0.95


def prepare(
    kind: Kind, table: Table, rows: np.ndarray, held: np.ndarray, seed: int, n_jobs: int | None
) -> tuple[Problem, Recipe]:
    random = np.random.default_rng(seed)
    if isinstance(kind, Plain):
        return _plain(kind, table, rows, random, n_jobs)
    return _embedded(kind, table, rows, held, random, n_jobs)


def _plain(
    kind: Plain, table: Table, rows: np.ndarray, random: np.random.Generator, n_jobs: int | None
) -> tuple[Problem, Recipe]:
    layers = *(Dense(units, kind.activation) for units in kind.hidden), Dense(table.n_outputs)
    network = random_network(Architecture(table.n_inputs, layers), np.dtype(float), random)
    problem = Problem(network, Sample(table.precise, rows), weight_unit=table.weight_unit, n_jobs=n_jobs)
    patience = 10 if kind.solver == "bayes" else math.inf
    return problem, Recipe(
        kind.solver, kind.iterations, defaults.penalty(kind.solver, problem), patience=patience
    )


def _embedded(
    kind: Embedded,
    table: Table,
    rows: np.ndarray,
    held: np.ndarray,
    random: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Problem, Recipe]:
    network, paces = embedded.start(kind, table, rows, random)
    examples = table.examples._replace(loss_parameter=kind.smoothing)
    problem = Problem(
        network,
        Sample(examples, rows),
        Sample(examples, held),
        paces=paces,
        n_jobs=n_jobs,
        stored=table.stored(rows) if table.stored else None,
    )
    batch = min(kind.batch, rows.size)
    steps = max(kind.epochs * problem.n_rows / batch, kind.fewest_steps)
    usual = min(steps / _FEWEST_STEPS_PER_ITERATION, _ITERATIONS)
    iterations = math.ceil(max(usual, steps * batch / _MOST_ROWS_PER_ITERATION))
    return problem, Recipe(
        "adamw",
        iterations,
        judge="validation_loss",
        batch_size=batch,
        rate=kind.rate,
        schedule="one_cycle",
        beta_2=_BETA_2,
        weight_decay=kind.decay,
        fade=True,
        iteration_steps=math.ceil(steps / iterations),
        average=True,
    )
