"""Levenberg-Marquardt with the penalty set by the evidence (MacKay; Foresee and Hagan).

All weights, biases too, have one normal prior. With A = JᵀJ + penalty * I, the data determines
g = weights - penalty * trace(A⁻¹) of them, and the evidence peaks where
penalty = g * noise / sum of squared weights, with noise = sum of squared errors / (targets - g).
Log loss fixes its own noise, at 1.
"""

import math
from typing import NamedTuple

import numpy as np

from ranvier.data.links import apply_link
from ranvier.engine.codes import Loss
from ranvier.errors import InputError
from ranvier.network.network import Network
from ranvier.solvers.blas import serial_blas
from ranvier.solvers.damped import cholesky, descend, loss_curvature, with_penalties
from ranvier.solvers.monitor import Monitor
from ranvier.solvers.objective import Objective
from ranvier.solvers.posterior import Posterior
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import Recipe

_SQUARED = (Loss.squared_error, Loss.logistic_squared)
_LIKELIHOODS = (*_SQUARED, Loss.softmax, Loss.logistic, Loss.poisson)

# Judged at once, an untrained network's error would all look like noise, and the penalty would crush it.
_SETTLING_ITERATIONS = 5
_LARGEST_CHANGE = 1.5
_LEAST_PENALTY, _MOST_PENALTY = 1e-10, 1e6


class Evidence(NamedTuple):
    effective_parameters: float
    noise_variance: float
    best_penalty: float
    logarithm: float
    inverse_factor: np.ndarray  # its transpose times itself is A⁻¹


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    if (loss := problem.training.examples.loss) not in _LIKELIHOODS:
        raise InputError(
            f"solver='bayes' needs a squared, log or Poisson loss, not {loss.name}. Use solver='lm'."
        )
    objective, progress = Objective(problem, 0), monitor.progress

    def curvature(free: np.ndarray) -> np.ndarray:
        matrix, penalty = loss_curvature(objective, free), progress.state.get("penalty", recipe.alpha)
        if progress.iterations >= _SETTLING_ITERATIONS:
            best = _weigh(objective, free, matrix, penalty).best_penalty
            penalty = min(max(best, penalty / _LARGEST_CHANGE), penalty * _LARGEST_CHANGE)
        progress.state["penalty"] = penalty = min(max(penalty, _LEAST_PENALTY), _MOST_PENALTY)
        objective.penalties[objective.free] = penalty
        return with_penalties(objective, matrix)

    descend(objective, monitor, curvature, shifting=True)


def posterior(problem: Problem, network: Network, progress: Progress) -> Posterior:
    """Weigh a trained network, and note its evidence and effective parameters in `progress`."""
    objective, training = Objective(problem, 0), problem.training
    free = network.weights[objective.free]
    with serial_blas():
        penalty = progress.state.get("penalty", _LEAST_PENALTY)
        evidence = _weigh(objective, free, loss_curvature(objective, free), penalty)
    progress.state |= {
        "effective_parameters": evidence.effective_parameters,
        "log_evidence": evidence.logarithm,
    }
    factor = np.zeros((free.size, network.weights.size))
    factor[:, objective.free] = evidence.inverse_factor * math.sqrt(evidence.noise_variance)
    if training.examples.loss not in _SQUARED:
        return Posterior(factor, np.zeros(0))
    # Training assumes one noise level. Each target's own is that, in proportion to its errors.
    scores = network.outputs(training.examples.inputs, problem.n_jobs)[training.rows]
    outputs = apply_link("identity" if training.examples.loss is Loss.squared_error else "logistic", scores)
    weights = training.target_weights
    squares = weights * np.nan_to_num(outputs - training.examples.targets[training.rows]) ** 2
    shares = (
        squares.sum(axis=0) / weights.sum(axis=0).clip(1e-300) / max(squares.sum() / weights.sum(), 1e-300)
    )
    return Posterior(factor, np.sqrt(evidence.noise_variance * shares))


def _weigh(objective: Objective, free: np.ndarray, matrix: np.ndarray, penalty: float) -> Evidence:
    from scipy.linalg.lapack import dtrtri

    problem, training = objective.problem, objective.problem.training
    shift = penalty
    while (factor := cholesky(matrix, shift)) is None:  # Rounding in JᵀJ can outweigh a tiny penalty.
        shift *= 10
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    inverse = dtrtri(factor, lower=True, overwrite_c=True)[0]
    determined = max(free.size - shift * float(np.einsum("ij,ij", inverse, inverse)), 0)

    loss = (objective.value(free) - objective.penalty(objective.weights(free))) * training.weight
    squares = max(float(free @ free), 1e-300)
    # A row of weight 2 counts as two rows, but small weights cannot make fewer rows than there are.
    repeats, variance, count = max(problem.weight_unit, 1), 1.0, 0.0
    if training.examples.loss in _SQUARED:
        count = repeats * float(training.target_weights.sum())
        variance = max(2 * repeats * loss / max(count - determined, 1), 1e-300)
    logarithm = -repeats * (loss + penalty * squares / 2) / variance
    logarithm -= count / 2 * math.log(2 * math.pi * variance)
    logarithm += (free.size * math.log(shift) - log_determinant) / 2
    best_penalty = determined * variance / repeats / squares
    return Evidence(determined, variance, best_penalty, logarithm, inverse / math.sqrt(repeats))
