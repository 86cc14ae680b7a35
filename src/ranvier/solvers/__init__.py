"""Methods that find a network's weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ranvier.errors import DivergenceError
from ranvier.network.network import Network
from ranvier.solvers import lbfgs, stochastic
from ranvier.solvers.monitor import Monitor, Watcher
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import STOCHASTIC, Recipe

SOLVERS: dict[str, Callable[[Problem, Recipe, Monitor], None]] = {
    **dict.fromkeys(STOCHASTIC, stochastic.run),
    "lbfgs": lbfgs.run,
}

# A loss this many times that of an untrained network is no fit at all, even if it is finite.
_RUNAWAY = 10


def solve(problem: Problem, recipe: Recipe, progress: Progress, watchers: list[Watcher]) -> Network:
    """Train from where `progress` stands, which is updated in place, and give the network to keep."""
    monitor = Monitor(problem, recipe, progress, watchers)
    if not progress.stopped:
        SOLVERS[recipe.solver](problem, recipe, monitor)
    network = problem.network.with_weights(progress.kept_weights)
    if recipe.stochastic:
        _require_progress(problem, recipe, network)
    return network


def _require_progress(problem: Problem, recipe: Recipe, trained: Network) -> None:
    sample = replace(
        problem.training, rows=problem.training.rows[:: problem.training.rows.size // 256 + 1].copy()
    )
    loss = sample.loss(trained)
    if loss <= _RUNAWAY:
        return
    untrained = problem.network, trained.with_weights(np.zeros_like(trained.weights))
    if not loss <= _RUNAWAY * max(map(sample.loss, untrained)):
        raise DivergenceError(recipe.divergence_message)
