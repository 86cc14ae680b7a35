"""Cut, relearn and judge, over and over, and choose the network to keep."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ranvier.network.network import Network
from ranvier.pruning.cuts import MOST_FOR_SURGERY, Cutting, cuts
from ranvier.pruning.judge import Judge, Verdict
from ranvier.pruning.units import hidden_sizes, trimmed
from ranvier.solvers import solve
from ranvier.solvers.blas import serial_blas
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.pruning_path import Step
from ranvier.solvers.recipe import Recipe

# Of the live weights, each round removes the share that goes with the first size they are above.
_SHARES = ((MOST_FOR_SURGERY, 0.25), (300, 0.2), (60, 0.12), (0, 0.06))
# Validation scores are noisy, so the search goes on past several networks in a row that are worse.
_PATIENCE, _PATIENCE_IF_FAR_WORSE = 8, 2
# In a network this small a wrong cut cannot be made up for. One that hurts is weighed against the next best.
_FEW_WEIGHTS, _ALTERNATIVES, _HURTS = 40, 6, 1.15


class Goal(NamedTuple):
    """Without a size or a tolerance, the smallest network that is no worse than the best."""

    own: Network  # the model's, which is kept if no smaller one will do
    n_weights: int | None = None
    tolerance: float | None = None


class Candidate(NamedTuple):
    network: Network
    inputs: np.ndarray  # those of the unpruned network that it takes

    def problem(self, unpruned: Problem) -> Problem:
        examples = unpruned.training.examples
        examples = examples._replace(inputs=examples.inputs.of_columns(self.inputs))
        return replace(unpruned, network=self.network, training=replace(unpruned.training, examples=examples))


class Outcome(NamedTuple):
    candidate: Candidate
    path: tuple[Step, ...]
    chosen: int


@dataclass(frozen=True)
class Search:
    problem: Problem  # with the trained network, and no validation rows
    recipe: Recipe  # for relearning after each cut
    judge: Judge
    cutting: Cutting
    seed: int

    def run(self, goal: Goal, watcher: Callable[[Step], object]) -> Outcome:
        candidates = self._descend(fewest := goal.n_weights or 1)
        kept, chosen = next(candidates), 0
        first = best = self.judge.of_network(*kept)
        if kept.network.n_live > goal.own.n_live:
            # A pruned network's refit is dense again. It lends its score, which smaller ones must match.
            kept = kept._replace(network=goal.own)
        path, size = [_step(kept, first)], kept.network.n_live
        watcher(path[0])
        smaller = (each for each in candidates if each.network.n_live < size) if size > fewest else ()
        for number, candidate in enumerate(smaller, 1):
            verdict = self.judge.of_network(*candidate)
            path.append(_step(candidate, verdict))
            watcher(path[-1])
            best = min(best, verdict, key=lambda each: each.loss)
            bar = best.score - best.error if goal.tolerance is None else first.score - goal.tolerance
            is_good = verdict.is_no_worse_than(best) if goal.tolerance is None else verdict.score >= bar
            if is_good or (goal.n_weights and goal.tolerance is None):
                kept, chosen = candidate, number
            elif number - chosen >= _PATIENCE or (
                number >= _PATIENCE_IF_FAR_WORSE
                and all(step.score + 2 * step.error < bar for step in path[-_PATIENCE_IF_FAR_WORSE:])
            ):
                break
        return Outcome(kept, tuple(path), chosen)

    def _descend(self, fewest: int) -> Iterator[Candidate]:
        network, random = self.problem.network, np.random.default_rng(self.seed)
        candidate = Candidate(network, np.arange(network.architecture.n_inputs))
        yield candidate
        # Saliencies hold at the bottom of the objective, and training may have stopped well above it.
        candidate = candidate._replace(network=self._relearned(candidate.problem(self.problem), random))
        while (live := candidate.network.n_live) > fewest:
            share = next(share for size, share in _SHARES if live > size)
            count = min(max(int(live * share), 1), live - fewest)
            if (smaller := self._cut(candidate, count, random)) is None:
                return
            yield (candidate := smaller)

    def _cut(self, candidate: Candidate, count: int, random: np.random.Generator) -> Candidate | None:
        problem, tried = candidate.problem(self.problem), []
        is_few = candidate.network.n_live <= _FEW_WEIGHTS
        harmless = _HURTS * self._objective(problem) if is_few else np.inf
        with serial_blas():
            for cut in islice(cuts(problem, self.cutting, count, random), _ALTERNATIVES):
                network, inputs = trimmed(cut)
                smaller = Candidate(network, inputs).problem(problem)
                smaller = replace(smaller, network=self._relearned(smaller, random))
                objective = self._objective(smaller) if is_few else 0
                tried.append((objective, Candidate(smaller.network, candidate.inputs[inputs])))
                if objective <= harmless:
                    break
        return min(tried, key=lambda pair: pair[0])[1] if tried else None

    def _relearned(self, problem: Problem, random: np.random.Generator) -> Network:
        return solve(problem, self.recipe, Progress(int(random.integers(2**32))))

    def _objective(self, problem: Problem) -> float:
        penalty = self.cutting.penalty / 2 * problem.squared_weights(problem.network.weights)
        return problem.training.loss(problem.network) + penalty / problem.weight


def _step(candidate: Candidate, verdict: Verdict) -> Step:
    network = candidate.network
    sizes = hidden_sizes(network.architecture)
    return Step(network.n_live, verdict.score, verdict.error, verdict.loss, sizes, candidate.inputs.size)
