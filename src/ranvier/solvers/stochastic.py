"""SGD, Adam and AdamW: an epoch at a time, each a run of compiled steps."""

from collections.abc import Iterable, Iterator

import numpy as np

from ranvier.engine.codes import Rule
from ranvier.engine.examples import Examples
from ranvier.engine.randomness import shuffled
from ranvier.engine.runner import Optimiser, Update
from ranvier.errors import InputError
from ranvier.solvers.monitor import Monitor
from ranvier.solvers.problem import Problem, Sample, Windows
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import Recipe
from ranvier.solvers.schedules import epoch_rates, restraint

_PLANES = ("weights", "first_moment", "second_moment")
# The running average reaches back over about one part in this many of the epochs so far.
_AVERAGE_PARTS = 5


def run(problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
    progress, stepper = monitor.progress, _Stepper(problem, recipe, monitor)
    penalty, weight = recipe.alpha / problem.weight_unit, problem.weight
    for total, weights in stepper.iterations():
        # Each step pays the penalty anew. It is priced at the weights that the epoch starts with.
        paid = penalty and penalty / 2 * stepper.steps * problem.squared_weights(progress.arrays["weights"])
        # Until the end, only a watcher such as a checkpoint has any use for the moments.
        arrays = {"weights": weights} | (stepper.moments() if monitor.is_watched else {})
        if recipe.average:
            average = progress.arrays.get("average", weights)
            share = _AVERAGE_PARTS / (progress.iterations + _AVERAGE_PARTS)
            arrays["average"] = average + (weights - average) * share
        loss = (total / weight + paid / weight) * (problem.n_rows / stepper.size)
        if monitor.record(loss, arrays, arrays.get("average")):
            progress.arrays |= stepper.moments()
            return


class _Stepper:
    """Takes the steps. An iteration is an epoch, unless the recipe says how many steps it has."""

    def __init__(self, problem: Problem, recipe: Recipe, monitor: Monitor) -> None:
        self._problem, self._recipe, self._monitor = problem, recipe, monitor
        self._plan, self._batch = problem.network.plan, min(recipe.batch_size, problem.n_rows)
        if problem.stored and self._batch > problem.training.rows.size:
            raise InputError(
                f"A streamed table takes a batch_size of at most {problem.training.rows.size:,}."
            )
        self.size = recipe.iteration_steps * self._batch or problem.n_rows
        self.steps, arrays = -(-self.size // self._batch), monitor.progress.arrays
        self._learn_from(problem.training.examples, (arrays[name] for name in _PLANES if name in arrays))

    def _learn_from(self, examples: Examples, planes: Iterable[np.ndarray]) -> None:
        problem, recipe = self._problem, self._recipe
        examples = examples._replace(loss_parameter=problem.training.examples.loss_parameter)
        update = _update(recipe, recipe.alpha / problem.weight_unit)
        self._optimiser = Optimiser(self._plan, examples, update, self._batch, problem.n_jobs)
        self._optimiser.load(*planes)
        if problem.fixed is not None or problem.paces is not None:
            paces = np.ones(1) if problem.paces is None else problem.paces
            self._optimiser.set_paces(paces if problem.fixed is None else paces * ~problem.fixed)

    def moments(self) -> dict[str, np.ndarray]:
        return dict(zip(_PLANES[1:], map(self._plan.flatten, self._optimiser.planes[1:]), strict=True))

    def iterations(self) -> Iterator[tuple[float, np.ndarray]]:
        """The summed loss of each, and the weights after it. The caller records each before the next."""
        problem, recipe, progress = self._problem, self._recipe, self._monitor.progress
        if problem.stored:
            pieces = _pieces(problem.training, problem.stored, self.size, progress)
            while True:
                yield self._iterate(pieces)
        queue = _Queue(problem.training.rows, progress.epochs * self.size, progress.seed, recipe.shuffle)
        most = self._optimiser.laps_at_once(self.size)
        while True:
            if (laps := min(most, self._monitor.sure_iterations())) == 1:
                yield self._iterate(iter([(problem.training.examples, queue.take(self.size))]))
                continue
            orders, rates = queue.take(laps * self.size), epoch_rates(recipe, progress, self.steps, laps)
            losses, snapshots = self._optimiser.train_laps(
                orders.reshape(laps, -1), rates, progress.steps, progress.seed
            )
            progress.steps += rates.size
            yield from zip(
                losses.sum(axis=1, dtype=np.float64).tolist(), map(self._plan.flatten, snapshots), strict=True
            )

    def _iterate(self, pieces: Iterator[tuple[Examples, np.ndarray]]) -> tuple[float, np.ndarray]:
        recipe, progress, batch = self._recipe, self._monitor.progress, self._batch
        rates, held_back = epoch_rates(recipe, progress, self.steps)[0], restraint(recipe, progress)
        done, total = 0, 0.0
        while done < self.size:
            examples, order = next(pieces)
            if examples.inputs is not self._optimiser.inputs:
                self._learn_from(examples, map(self._plan.flatten, self._optimiser.planes))
            due = rates[done // batch :][: -(-order.size // batch)]
            losses = self._optimiser.train(order, due, progress.steps, progress.seed, held_back)
            total += float(losses.sum(dtype=np.float64))
            progress.steps, done = progress.steps + due.size, done + order.size
        return total, self._plan.flatten(self._optimiser.planes[0])


class _Queue:
    """The rows of one epoch after another, from place `start` on."""

    def __init__(self, rows: np.ndarray, start: int, seed: int, shuffle: bool) -> None:
        self._rows, self._seed, self._shuffle = rows, seed, shuffle
        self._epoch, used = divmod(start, rows.size)
        self._waiting = rows[:0]
        self.take(used)

    def take(self, count: int) -> np.ndarray:
        rows, waiting = self._rows, self._waiting
        if (epochs := -(-(count - waiting.size) // rows.size)) > 0:
            more = shuffled(rows, self._seed, self._epoch, epochs) if self._shuffle else np.tile(rows, epochs)
            waiting = np.concatenate([waiting, more]) if waiting.size else more
            self._epoch += epochs
        self._waiting = waiting[count:]
        return waiting[:count]


def _pieces(
    training: Sample, stored: Windows, size: int, progress: Progress
) -> Iterator[tuple[Examples, np.ndarray]]:
    """Epoch after epoch, the shuffled rows of one window after another, cut after every `size` rows."""
    random, lacking = np.random.default_rng([progress.seed, progress.epochs]), size
    while True:
        for number in random.permutation(stored.n_windows + 1).tolist():
            if window := training if number == stored.n_windows else stored.load(number):
                waiting = random.permutation(window.rows)
                while waiting.size:
                    order, waiting = waiting[:lacking], waiting[lacking:]
                    lacking = lacking - order.size or size
                    yield window.examples, order


def _update(recipe: Recipe, penalty: float) -> Update:
    shared = {"penalty": penalty, "weight_decay": recipe.weight_decay, "clip": recipe.clip}
    if recipe.solver == "sgd":
        return Update(Rule.nesterov if recipe.nesterov else Rule.momentum, beta_1=recipe.momentum, **shared)
    return Update(Rule.adam, beta_1=recipe.beta_1, beta_2=recipe.beta_2, epsilon=recipe.epsilon, **shared)
