"""SGD, Adam and AdamW: an epoch at a time, each a run of compiled steps."""

from ranvier.engine.codes import Rule
from ranvier.engine.randomness import shuffled
from ranvier.engine.runner import Learner, Update
from ranvier.solvers.monitor import Monitor
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import Recipe
from ranvier.solvers.schedules import epoch_rates

_PLANES = ("weights", "first_moment", "second_moment")
# The running average reaches back over about one part in this many of the epochs so far.
_AVERAGE_PARTS = 5


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    progress, training, plan = monitor.progress, problem.training, problem.network.plan
    penalty = recipe.alpha / problem.weight_unit
    batch = min(recipe.batch_size, training.rows.size)
    steps = -(-training.rows.size // batch)
    learner = Learner(plan, training.examples, _update(recipe, penalty), batch, problem.n_jobs)
    learner.load(*(progress.arrays[name] for name in _PLANES if name in progress.arrays))
    if problem.frozen is not None:
        learner.freeze(problem.frozen)

    finished = False
    while not finished:
        order = shuffled(training.rows, progress.seed, progress.epochs) if recipe.shuffle else training.rows
        # Each step pays the penalty anew. It is priced at the weights that the epoch starts with.
        paid = penalty / 2 * steps * problem.squared_weights(progress.arrays["weights"])
        losses = learner.train(order, epoch_rates(recipe, progress, steps), progress.steps, progress.seed)
        progress.steps += steps
        arrays = dict(zip(_PLANES, map(plan.flatten, learner.planes), strict=True))
        if recipe.average:
            average = progress.arrays.get("average", arrays["weights"])
            share = _AVERAGE_PARTS / (progress.iterations + _AVERAGE_PARTS)
            arrays["average"] = average + (arrays["weights"] - average) * share
        finished = monitor.record(
            training.mean(losses) + paid / training.weight, arrays, arrays.get("average")
        )


def _update(recipe: Recipe, penalty: float) -> Update:
    if recipe.solver == "sgd":
        return Update(
            Rule.nesterov if recipe.nesterov else Rule.momentum,
            penalty,
            recipe.momentum,
            weight_decay=recipe.weight_decay,
        )
    return Update(Rule.adam, penalty, recipe.beta_1, recipe.beta_2, recipe.epsilon, recipe.weight_decay)
