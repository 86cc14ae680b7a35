"""How sharply the objective bends with the weights, by Gauss and Newton's approximation, from some rows."""

import numpy as np

from ranvier.engine.codes import Loss, Rule
from ranvier.engine.examples import Examples
from ranvier.engine.runner import Evaluator, Optimiser, Update
from ranvier.solvers.gauss_newton import gauss_newton, loss_roots
from ranvier.solvers.problem import Problem, Sample

_DIAGONAL_ROWS = 8192
# Each entry of the diagonal is then off by about a tenth, and saliencies span many powers of ten.
_PROBES = 192
# A full matrix needs several rows for each weight.
_ROWS_PER_WEIGHT, _FEWEST_ROWS = 3, 2048


def diagonal(problem: Problem, random: np.random.Generator) -> np.ndarray:
    """For the summed loss, an entry for each weight. It needs only gradients, so it serves any layer.

    Each row's scores get a direction with random signs. The square of a gradient summed over such rows
    is then, on average, the sum of their squares.
    """
    network, examples = problem.network, problem.training.examples
    rows = random.permutation(problem.training.rows)[:_DIAGONAL_ROWS]
    scores = Evaluator(network.plan, examples.inputs, problem.n_jobs)(network.padded, rows)[0]
    directions = np.zeros((examples.inputs.shape[0], scores.shape[1]), network.dtype)
    directions[rows] = loss_roots(examples, rows, scores)(random.choice([-1, 1], scores.shape))
    groups = np.array_split(rows, min(_PROBES, rows.size))
    probing = Examples(examples.inputs, directions, Loss.linear)
    optimiser = Optimiser(network.plan, probing, Update(Rule.accumulate), groups[0].size, problem.n_jobs)
    optimiser.load(network.weights)
    return optimiser.squared_gradients(groups).astype(float) * (problem.training.rows.size / rows.size)


def full(problem: Problem, places: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For the summed loss, the matrix of the weights at `places`."""
    training, wanted = problem.training, max(_ROWS_PER_WEIGHT * places.size, _FEWEST_ROWS)
    rows = random.permutation(training.rows)[:wanted]
    is_exact = rows.size * problem.network.architecture.sizes[-1] <= 2 * wanted
    sample = Sample(training.examples, rows)
    matrix = gauss_newton(problem.network, sample, problem.n_jobs, places, None if is_exact else random)
    return matrix.astype(float) * (training.rows.size / rows.size)
