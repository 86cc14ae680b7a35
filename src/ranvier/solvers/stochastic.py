"""SGD, Adam and AdamW: an epoch at a time, each a run of compiled steps."""

from collections.abc import Iterator
from itertools import count, islice, repeat

import numpy as np

from ranvier.engine.codes import Rule
from ranvier.engine.randomness import shuffled
from ranvier.engine.runner import Learner, Update
from ranvier.solvers.monitor import Monitor
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import Recipe
from ranvier.solvers.schedules import epoch_rates, restraint

_PLANES = ("weights", "first_moment", "second_moment")
# The running average reaches back over about one part in this many of the epochs so far.
_AVERAGE_PARTS = 5


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    progress, training, plan = monitor.progress, problem.training, problem.network.plan
    penalty = recipe.alpha / problem.weight_unit
    batch = min(recipe.batch_size, training.rows.size)
    size = recipe.iteration_steps * batch or training.rows.size
    steps = -(-size // batch)
    learner = Learner(plan, training.examples, _update(recipe, penalty), batch, problem.n_jobs)
    learner.load(*(progress.arrays[name] for name in _PLANES if name in progress.arrays))
    if problem.frozen is not None or problem.paces is not None:
        paces = np.ones(1) if problem.paces is None else problem.paces
        learner.set_paces(paces if problem.frozen is None else paces * ~problem.frozen)

    for order in _orders(training.rows, size, recipe, progress):
        # Each step pays the penalty anew. It is priced at the weights that the epoch starts with.
        paid = penalty / 2 * steps * problem.squared_weights(progress.arrays["weights"])
        rates = epoch_rates(recipe, progress, steps)
        losses = learner.train(order, rates, progress.steps, progress.seed, restraint(recipe, progress))
        progress.steps += steps
        arrays = dict(zip(_PLANES, map(plan.flatten, learner.planes), strict=True))
        if recipe.average:
            average = progress.arrays.get("average", arrays["weights"])
            share = _AVERAGE_PARTS / (progress.iterations + _AVERAGE_PARTS)
            arrays["average"] = average + (arrays["weights"] - average) * share
        loss = (training.mean(losses) + paid / training.weight) * (training.rows.size / size)
        if monitor.record(loss, arrays, arrays.get("average")):
            return


def _orders(rows: np.ndarray, size: int, recipe: Recipe, progress: Progress) -> Iterator[np.ndarray]:
    """The rows of each iteration: the next `size` of one epoch after another."""
    first, used = divmod(progress.epochs * size, rows.size)
    epochs = (
        (shuffled(rows, progress.seed, epoch) for epoch in count(first)) if recipe.shuffle else repeat(rows)
    )
    waiting = next(epochs)[used:]
    while True:
        if (lacking := size - waiting.size) > 0:
            waiting = np.concatenate([waiting, *islice(epochs, -(-lacking // rows.size))])
        yield waiting[:size]
        waiting = waiting[size:]


def _update(recipe: Recipe, penalty: float) -> Update:
    if recipe.solver == "sgd":
        return Update(
            Rule.nesterov if recipe.nesterov else Rule.momentum,
            penalty,
            recipe.momentum,
            weight_decay=recipe.weight_decay,
        )
    return Update(Rule.adam, penalty, recipe.beta_1, recipe.beta_2, recipe.epsilon, recipe.weight_decay)
