"""Train each kind on folds, and blend them."""

from typing import Any, NamedTuple

import numpy as np

from ranvier.committee import Member
from ranvier.engine.team import TEAM
from ranvier.estimators.auto.kinds import Kind
from ranvier.estimators.auto.members import prepare
from ranvier.estimators.auto.table import Table
from ranvier.solvers import solve
from ranvier.solvers.progress import Progress


class Terms(NamedTuple):
    effort: str
    seed: int
    deadline: float
    n_jobs: int | None
    progress: bool
    checkpoint: Any
    fingerprint: str


class Found(NamedTuple):
    members: tuple[Member, ...]
    held_rows: np.ndarray
    held_scores: np.ndarray
    stop_reason: str


def search(table: Table, terms: Terms) -> Found:
    kind, rows = (
        Kind("embedded", epochs=min(64, 1e5 / table.n_rows + 2), fewest_steps=300),
        np.arange(table.n_rows),
    )
    folds = (
        np.random.default_rng(terms.seed).permutation(rows)[table.groups] % 3
        if rows.size >= 20
        else rows * 0 - 1
    )
    scores = np.zeros((rows.size, table.n_outputs))

    def train(fold: int) -> Member:
        random, held = np.random.default_rng([terms.seed, fold]), folds == fold
        network = solve(
            *prepare(kind, table, rows[~held], rows[held], random, terms.n_jobs), Progress(terms.seed)
        )
        scores[held] = network.outputs(table.examples.inputs)[held]
        return Member(network, 1 / 3, kind.name)

    return Found(tuple(TEAM.map(train, range(3), terms.n_jobs)), rows[folds >= 0], scores[folds >= 0], "")
