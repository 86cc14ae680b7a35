"""Training kinds on folds: on all cores, within the time limit, and with a checkpoint if there is one."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ranvier.engine.runner import Evaluator
from ranvier.engine.team import TEAM
from ranvier.estimators.auto.kinds import Embedded, Kind
from ranvier.estimators.auto.members import prepare
from ranvier.estimators.auto.table import Table
from ranvier.formats.checkpoint import Checkpoint
from ranvier.limits import WINDOW_VALUES
from ranvier.network.network import Network
from ranvier.solvers import require_room, solve
from ranvier.solvers.monitor import Watcher
from ranvier.solvers.problem import Sample
from ranvier.solvers.progress import Progress

_LATE_SHARE = 0.8
# A member holds a few arrays with a number for each row, and some copies of a projection.
_BYTES_PER_ROW, _BYTES_PER_INPUT = 40, 1500
_BYTES_PER_WINDOW = 20 * WINDOW_VALUES  # of a streamed table: one as read, and two as encoded


class Terms(NamedTuple):
    """What a search is told apart from the table."""

    seed: int
    deadline: float  # on the monotonic clock
    n_jobs: int | None
    checkpoint: Checkpoint | None
    fingerprint: str  # for the checkpoint
    show: Callable[..., None]  # takes the arguments of a progress bar's update


class Trained(NamedTuple):
    network: Network  # in float32
    held_scores: np.ndarray
    still_improving: bool
    hurried: bool


class Trials:
    def __init__(self, table: Table, n_folds: int, terms: Terms) -> None:
        self.table, self.terms = table, terms
        self.results: dict[Kind, dict[int, Trained]] = defaultdict(dict)  # by fold
        self.out_of_time = False
        self._parts = np.full(table.n_rows, -1)
        if n_folds:
            self._parts = table.parts(n_folds, np.random.default_rng(terms.seed))
        self._count = 0

    def held(self, fold: int) -> np.ndarray:
        return self.table.rows[self._parts == fold]

    def run(self, kinds: Sequence[Kind], folds: range, more_to_come: int = 0) -> None:
        """One fold after another, so that kinds can be compared whenever time runs out."""
        jobs = [(kind, fold) for fold in folds for kind in kinds if fold not in self.results[kind]]
        numbered = [(self._count + at, *job) for at, job in enumerate(jobs)]
        self._count += len(jobs)
        self.terms.show(total=self._count + more_to_come)
        size = _BYTES_PER_ROW * self.table.n_rows + _BYTES_PER_INPUT * self.table.n_inputs
        size += _BYTES_PER_WINDOW * bool(self.table.stored)
        n_jobs = 1 if self.terms.checkpoint else self.terms.n_jobs  # It follows one fit at a time.
        results = TEAM.map(lambda job: self._train(*job), numbered, n_jobs, size)
        for (number, kind, fold), trained in zip(numbered, results, strict=True):
            self.terms.show(completed=number + 1)
            if trained:
                self.results[kind][fold] = trained

    def _train(self, number: int, kind: Kind, fold: int) -> Trained | None:
        table, terms, checkpoint = self.table, self.terms, self.terms.checkpoint
        if number and time.monotonic() > terms.deadline:
            self.out_of_time = True
            return None
        progress, held = Progress((terms.seed + number * 0x9E3779B9) % 2**32), self.held(fold)
        problem, recipe = prepare(
            kind, table, table.rows[self._parts != fold], held, progress.seed, terms.n_jobs
        )
        require_room(recipe.solver, problem.network.architecture)
        watchers = [self._keeping_time(kind, recipe.max_iter)]
        if problem.validation:
            watchers.append(_scoring_fairly(problem.network, problem.validation, terms.n_jobs))
        if checkpoint:
            progress = checkpoint.begin(terms.fingerprint, progress)
            checkpoint.check_network(problem.network, progress)
            watchers.append(checkpoint.save_if_due)
        network = solve(problem, recipe, progress, watchers)
        if not problem.validation:
            evaluate = Evaluator(network.plan, table.precise.inputs, terms.n_jobs)
            progress.arrays["held_scores"] = evaluate(network.padded, held)[0]
        scores = progress.arrays["held_scores"]
        if checkpoint:
            progress.arrays = {"weights": network.weights, "held_scores": scores}
            checkpoint.save(progress)
        network = network.with_weights(network.weights.astype(np.float32))
        if isinstance(kind, Embedded) and not table.has_classes:
            # Units that barely stirred in training can answer an unusual row with a hundred deviations.
            network, scores = network.clipped(*table.bounds), scores.clip(*table.bounds)
        n_run = len(progress.losses)
        return Trained(
            network,
            scores,
            progress.kept_iteration > _LATE_SHARE * n_run,
            progress.iterations > n_run or time.monotonic() > terms.deadline,
        )

    def _keeping_time(self, kind: Kind, iterations: int) -> Watcher:
        """Skips ahead in the schedule if it would not end by the deadline: its last part gains the most."""
        started = time.monotonic()
        allowed = max(self.terms.deadline - started, 1e-9)

        def watch(progress: Progress) -> bool:
            self.terms.show(advance=1 / iterations, description=kind.name)
            due = math.floor(iterations * (time.monotonic() - started) / allowed)
            if due > progress.iterations:
                self.out_of_time, progress.iterations = True, min(due, iterations)
            return due >= iterations

        return watch


def _scoring_fairly(network: Network, held: Sample, n_jobs: int | None) -> Watcher:
    """Keeps each held-out row's scores from the iteration that was best for the other rows.

    At the iteration that is kept, the rows that chose it would look better than new ones will.
    """
    evaluate = Evaluator(network.plan, held.examples, n_jobs)

    def watch(progress: Progress) -> None:
        arrays = progress.arrays
        scores, losses = evaluate(network.with_weights(arrays["average"]).padded, held.rows)
        of_others = losses.sum(dtype=np.float64) - losses
        better = of_others <= arrays.get("held_losses", of_others)
        arrays["held_losses"] = np.where(better, of_others, arrays.get("held_losses", of_others))
        arrays["held_scores"] = np.where(better[:, None], scores, arrays.get("held_scores", scores))

    return watch
