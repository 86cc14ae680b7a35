"""Methods that find a network's weights."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import numpy as np

from ranvier import limits
from ranvier.errors import DivergenceError, InputError
from ranvier.network.network import Architecture, Network
from ranvier.solvers import anneal, bayes, bfgs, damped, lbfgs, steepest, stochastic
from ranvier.solvers.blas import serial_blas
from ranvier.solvers.monitor import Monitor, Watcher
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import STOCHASTIC, Recipe, float_type

SOLVERS: dict[str, Callable[[Problem, Recipe, Monitor], None]] = {
    **dict.fromkeys(STOCHASTIC, stochastic.run),
    "lbfgs": lbfgs.run,
    "lm": damped.run_lm,
    "bayes": bayes.run,
    "bfgs": bfgs.run,
    "gd": steepest.run,
    "newton": damped.run_newton,
    "anneal": anneal.run,
}

# What a solver holds at once: matrices of weights by weights, or else copies of the weights.
_MATRICES = {"lm": 6, "bayes": 7, "newton": 4, "bfgs": 2}
_COPIES = {"lbfgs": 45, "anneal": 45}
_USUAL_COPIES = 9
# In the engine's layout, where a narrow layer takes many times its size.
_PADDED_COPIES = 6

# The Jacobian needs dense layers, and newton would go over all the images twice for each weight.
_NOT_FOR_IMAGES = ("lm", "bayes", "newton")

# A loss this many times that of an untrained network is no fit at all, even if it is finite.
_RUNAWAY = 10


def is_second_order(solver: str) -> bool:
    return solver in _MATRICES


def memory_needed(solver: str, architecture: Architecture) -> int:
    """Bytes for one fit on one thread, besides the data."""
    dtype, n_weights = float_type(solver), architecture.n_weights
    copies = _MATRICES.get(solver, 0) * n_weights + _COPIES.get(solver, _USUAL_COPIES)
    return (n_weights * copies + _PADDED_COPIES * architecture.plan(dtype).weight_size) * dtype.itemsize


def require_room(solver: str, architecture: Architecture) -> None:
    """Refuse, before anything is allocated, a network that this solver could not hold in memory."""
    other = ", or the solver lbfgs or adam." if solver in _MATRICES else " or fewer inputs."
    what = f"Training {architecture.n_weights:,} weights with {solver}"
    limits.require_memory(memory_needed(solver, architecture), what, f"Use smaller layers{other}")


def solve(problem: Problem, recipe: Recipe, progress: Progress, watchers: Sequence[Watcher] = ()) -> Network:
    """Train from where `progress` stands, which is updated in place, and give the network to keep."""
    if problem.network.architecture.image_shape and recipe.solver in _NOT_FOR_IMAGES:
        raise InputError(f"{recipe.solver} cannot train a network that takes images. Use adamw or lbfgs.")
    if problem.network.architecture.has_steps:
        raise InputError(
            "The activation 'step' has no slope for a solver to follow. Use another, or a TilingClassifier."
        )
    if problem.stored and not recipe.stochastic:
        raise InputError(f"{recipe.solver} needs all rows in memory. Use one of {', '.join(STOCHASTIC)}.")
    monitor = Monitor(problem, recipe, progress, watchers)
    if problem.fixed is not None and problem.fixed.all():
        monitor.finish("every weight is frozen", problem.training.loss(problem.network))
    if not progress.stopped:
        # A trial step may overflow. It is then turned down, or the monitor reports it.
        with (
            nullcontext() if recipe.stochastic else serial_blas(),
            np.errstate(over="ignore", invalid="ignore"),
        ):
            SOLVERS[recipe.solver](problem, recipe, monitor)
    progress.arrays.pop("inverse_hessian", None)
    if recipe.takes_blind_steps:
        _require_progress(problem, recipe, progress)
    return problem.network.with_weights(progress.kept_weights)


def _require_progress(problem: Problem, recipe: Recipe, progress: Progress) -> None:
    """Judge where the steps ended as well as the weights kept, which may be one lucky epoch."""
    start, training = problem.network, problem.training
    ends = [start.with_weights(progress.kept_weights)]
    if (last := progress.arrays["weights"]) is not progress.kept_weights:
        ends.append(start.with_weights(last))
    glance = training.glance()
    if glance.weight and all(glance.loss(network) <= _RUNAWAY for network in ends):
        return
    untrained = max(1, training.loss(start), training.loss(start.with_weights(np.zeros_like(start.weights))))
    if not all(training.loss(network) <= _RUNAWAY * untrained for network in ends):
        raise DivergenceError(recipe.divergence_message)
