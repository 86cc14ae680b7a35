"""Finding the size of a network: add hidden units and relearn, while that helps on validation rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ranvier.engine.codes import Loss
from ranvier.engine.runner import Evaluator
from ranvier.network.initialise import random_network
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture, Network
from ranvier.solvers import is_second_order, solve
from ranvier.solvers.problem import Problem, Sample
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import Recipe

# The units in each hidden layer, step by step.
SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
_PATIENCE, _GAIN = 3, 0.98
_MOST_FOR_SECOND_ORDER = 1000
# Shares of a constant answer's error: below which something is learned, or most, or all.
_LEARNED, _MOSTLY_FITTED, _FITTED = 0.8, 0.2, 0.03
_ROWS_FOR_NEIGHBOURS = 2000

RecipeFor = Callable[[Problem], Recipe]


def grow(problem: Problem, recipe_for: RecipeFor, seed: int) -> Network:
    """The problem's network, widened and trained, at the size that does best on its validation rows."""
    training, validation, constant = problem.training, problem.validation, _constant(problem)
    if validation is None:
        return _grow_to_fit(problem, recipe_for, seed, _error(training, constant))
    whole = training
    if validation.examples is training.examples:
        whole = Sample(training.examples, np.union1d(training.rows, validation.rows))
    has_pattern, guessing = _unexplained_by_neighbours(whole) < _LEARNED, _error(validation, constant)
    best, lowest, stale = problem.network, np.inf, 0
    for network in _widening(problem, recipe_for, seed):
        stale += 1
        if (error := _error(validation, network)) < _GAIN * lowest:
            best, lowest, stale = network, error, 0
        # Small networks may get nothing from an intricate pattern, so their stall is no reason to stop.
        is_missed = has_pattern and lowest >= _LEARNED * guessing
        if (_error(training, network) < _MOSTLY_FITTED * guessing) if is_missed else (stale >= _PATIENCE):
            break
    if not is_missed:
        return best
    # The pattern is real, but its rows are too few to spare any, as on the classic two spirals.
    return grow(replace(problem, training=whole, validation=None), recipe_for, seed)


def _grow_to_fit(problem: Problem, recipe_for: RecipeFor, seed: int, guessing: float) -> Network:
    for network in _widening(problem, recipe_for, seed):
        if _error(problem.training, network) <= _FITTED * guessing:
            break
    return network


def _unexplained_by_neighbours(sample: Sample) -> float:
    """A generous bound on the share of the targets' variance that each row's nearest neighbour leaves open.

    Neighbours that always differ, as in parity, tell as much as those that always agree.
    """
    from sklearn.neighbors import NearestNeighbors

    rows = sample.rows[:: sample.rows.size // _ROWS_FOR_NEIGHBOURS + 1]
    inputs, targets = sample.examples.inputs.matrix()[rows], sample.examples.targets[rows]
    if rows.size < 3:
        return 1
    distances, nearest = NearestNeighbors(n_neighbors=1).fit(inputs).kneighbors()
    if sample.examples.loss is Loss.softmax:
        targets = (targets == np.unique(targets)) * 1.0
    targets, is_apart = np.nan_to_num(targets), distances[:, 0] > 0  # A copy tells nothing.
    gaps, by_chance = ((targets - targets[nearest[:, 0]])[is_apart] ** 2).sum(), 2 * targets.var(axis=0).sum()
    if not (count := int(is_apart.sum())) or not by_chance:
        return 1
    return float(1 - abs(1 - gaps / (count * by_chance)) + max(0.2, 3 / count**0.5))


def _error(sample: Sample, network: Network) -> float:
    """The loss; or for classes the squared chance of a mistake, which one confident slip does not rule."""
    if not sample.has_classes:
        return sample.loss(network)
    weights, unweighted = sample.examples.weights, sample.examples._replace(weights=None)
    errors = np.expm1(-Evaluator(network.plan, unweighted, 1).losses(network.padded, sample.rows)) ** 2
    return sample.mean(errors if weights is None else errors * weights[sample.rows])


def _widening(problem: Problem, recipe_for: RecipeFor, seed: int) -> Iterator[Network]:
    network, random = problem.network, np.random.default_rng(seed)
    for units in SIZES:
        start = replace(problem, network=_widened(network, units, random))
        recipe = recipe_for(start)
        if units > 1 and is_second_order(recipe.solver) and start.network.n_live > _MOST_FOR_SECOND_ORDER:
            return
        # The units so far may have settled where no new one can help, so a fresh start competes with them.
        fresh = random_network(start.network.architecture, network.dtype, random, spread=True)
        trained = [solve(each, recipe, Progress(seed)) for each in (start, replace(start, network=fresh))]
        yield (network := min(trained, key=problem.training.loss))


def _widened(network: Network, units: int, random: np.random.Generator) -> Network:
    """New units start with random weights in, and faint ones out, so that little is disturbed."""
    old = network.architecture
    layers = (*(replace(layer, units=units) for layer in old.row_layers[:-1]), old.layers[-1])
    wider = random_network(replace(old, layers=layers), network.dtype, random, spread=True)
    new, known = wider.architecture.split(wider.weights), old.split(network.weights)
    for matrix, part in zip(new.weights + new.skips, known.weights + known.skips, strict=True):
        matrix[:, : part.shape[1]] *= 0.1
        matrix[: part.shape[0], : part.shape[1]] = part
    for vector, part in zip(new.biases, known.biases, strict=True):
        vector[: part.size] = part
    return wider


def _constant(problem: Problem) -> Network:
    """The best network that ignores its inputs."""
    sizes = problem.network.architecture.sizes
    architecture = Architecture(sizes[0], (Dense(sizes[-1]),))
    network = Network(architecture, np.zeros(architecture.n_weights, problem.network.dtype))
    biases_only = replace(
        problem, network=network, frozen=architecture.penalised(), validation=None, stored=None
    )
    return solve(biases_only, Recipe("lbfgs", 20), Progress(0))
