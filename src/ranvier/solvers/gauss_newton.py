"""JᵀJ: the curvature of the loss if the scores were linear in the weights. Memory does not grow with rows."""

from collections.abc import Iterator

import numpy as np

from ranvier.data.links import apply_link
from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples, Inputs
from ranvier.engine.team import TEAM
from ranvier.network.network import Network
from ranvier.solvers.problem import Sample

_BLOCK_ROWS = 1024
# Below this many multiply-adds, starting threads costs more than they save.
_WORTH_THREADS = 50_000_000
_SMALLEST_ERROR = 1e-4


def gauss_newton(network: Network, sample: Sample, n_jobs: int | None) -> np.ndarray:
    """The matrix for the sample's summed loss, (weights, weights)."""
    examples, size = sample.examples, network.weights.size

    def of_block(rows: np.ndarray) -> np.ndarray:
        inputs, jacobian, total = examples.inputs.take(rows), None, None
        for directions in _directions(network, examples, inputs, rows):
            jacobian = network.jacobian(inputs, directions, out=jacobian)
            product = jacobian @ jacobian.T
            total = product if total is None else np.add(total, product, out=total)
        assert total is not None
        return total

    blocks = np.array_split(sample.rows, -(-sample.rows.size // _BLOCK_ROWS))
    work = sample.rows.size * size**2 * network.architecture.sizes[-1]
    products = TEAM.map(
        of_block, blocks, n_jobs if work > _WORTH_THREADS else 1, 8 * size * (3 * size + _BLOCK_ROWS)
    )
    matrix = next(products)
    for product in products:
        matrix += product
    return matrix


def _directions(
    network: Network, examples: Examples, inputs: np.ndarray, rows: np.ndarray
) -> Iterator[np.ndarray]:
    """For each row, the columns of a square root of its loss's curvature in the scores."""
    targets, loss = examples.targets[rows], examples.loss
    scores = targets if loss is Loss.squared_error else network.outputs(Inputs.dense(inputs), 1)
    weights = 1 if examples.weights is None else examples.weights[rows, None]
    if loss in (Loss.softmax, Loss.softmax_counts):
        probabilities = apply_link("softmax", scores)
        counts = 1 if loss is Loss.softmax else targets.sum(axis=1, keepdims=True)
        roots, shared = np.sqrt(weights * counts * probabilities), probabilities
    else:
        curvature = _curvature(loss, scores, targets, examples.loss_parameter)
        roots, shared = np.sqrt(np.where(np.isnan(targets), 0, weights * curvature)), np.zeros(1)
    for output, unit in enumerate(np.eye(scores.shape[1])):
        yield roots[:, [output]] * (unit - shared)


def _curvature(loss: Loss, scores: np.ndarray, targets: np.ndarray, parameter: float) -> np.ndarray:
    if loss is Loss.squared_error:
        return np.ones(scores.shape)
    if loss is Loss.poisson:
        return apply_link("exp", scores)
    # Losses with straight sides have no curvature of their own: take the parabola that touches them here.
    if loss is Loss.huber:
        return parameter / abs(scores - targets).clip(parameter)
    if loss in (Loss.absolute_error, Loss.quantile):
        return (1 if loss is Loss.absolute_error else 0.5) / abs(scores - targets).clip(_SMALLEST_ERROR)
    outputs = apply_link("logistic", scores)
    return (outputs * (1 - outputs)) ** (2 if loss in (Loss.logistic_squared, Loss.cut_squared) else 1)
