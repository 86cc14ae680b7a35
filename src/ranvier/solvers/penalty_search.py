"""Choosing `alpha` by cross-validation, for a table too small to spare rows to stop by."""

from dataclasses import replace

import numpy as np

from ranvier.solvers import solve
from ranvier.solvers.problem import Problem, Sample
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import Recipe

_PENALTIES = (30, 10, 3, 1, 0.3, 0.1, 0.03, 0.01)
_FOLDS = 4
_ITERATIONS = 40
# The search ends at this many times the lowest loss, so that it crosses a flat start.
_TURNED_UP = 1.05


def best_penalty(problem: Problem, recipe: Recipe, random: np.random.Generator) -> float:
    """Weaken the penalty, each fold going on from its last weights, until the held-out loss rises."""
    training = problem.training
    # Dealt in order of the first target, so that every fold gets its share of each class.
    rows = random.permutation(training.rows)
    rows = rows[np.argsort(training.examples.targets[rows, 0], kind="stable")]
    held = [Sample(training.examples, rows[fold::_FOLDS].copy()) for fold in range(_FOLDS)]
    folds = [
        replace(problem, training=replace(training, rows=np.setdiff1d(rows, sample.rows)), validation=None)
        for sample in held
    ]
    losses: dict[float, float] = {}
    for penalty in _PENALTIES:
        alpha = penalty * min(problem.weight_unit, 1)
        short = replace(recipe, alpha=alpha, max_iter=_ITERATIONS, judge="training_loss", patience=np.inf)
        trained = [solve(fold, short, Progress(0)) for fold in folds]
        losses[alpha] = sum(
            sample.weight * sample.loss(network)
            for sample, network in zip(held, trained, strict=True)
            if sample.weight
        )
        if losses[alpha] > _TURNED_UP * min(losses.values()):
            break
        # Weights that a strong penalty drove to zero would never revive, so some of the start is put back.
        start = problem.network.weights
        folds = [
            replace(fold, network=network.with_weights(network.weights + (start - network.weights) / 4))
            for fold, network in zip(folds, trained, strict=True)
        ]
    return min(losses, key=losses.__getitem__)
