"""Successive halving: many candidates get a little training, and the best third of them ever more."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ranvier.errors import InputError
from ranvier.estimators.base import ModelEstimator
from ranvier.estimators.workers import Workers
from ranvier.workflows.answered import answer
from ranvier.workflows.description import describe_parameter
from ranvier.workflows.journal import Attempt, Journal
from ranvier.workflows.scores import ERRORS, score
from ranvier.workflows.trials import Bench, Failure, or_failure, quietly

_FACTOR = 3
_USUAL_EPOCHS = 120  # before a fit stops by itself
_FEWEST_ROW_VISITS = 10_000  # in a fit. Less says nothing about a candidate.
_FEWEST_ROWS = 200
# Validation rows that each round adds, and that the last needs. Candidates share them, so their luck cancels.
_ROWS_PER_ROUND, _ROWS_TO_DECIDE_BY = 400, 2500


class Round(NamedTuple):
    """None is no limit but the estimator's own."""

    n_candidates: int
    n_folds: int
    max_iter: int | None
    max_rows: int | None


class Turn(NamedTuple):
    """One candidate's fit on one fold."""

    parameters: dict[str, Any]
    fold: int
    budget: Round
    scoring: str


def plan_rounds(bench: Bench, candidates: list[dict[str, Any]], all_folds: bool) -> list[Round]:
    """Early rounds give Ranvier's networks fewer epochs and other estimators fewer rows, on fewer folds.

    Unless it must have `all_folds`, the last round too takes only as many as it needs.
    """
    sizes, estimator = [len(candidates)], bench.learners[0].estimator
    while sizes[-1] > _FACTOR:
        sizes.append(math.ceil(sizes[-1] / _FACTOR))
    n_rows, n_folds = bench.folds[-1].training_rows(len(bench.rows)).size, len(bench.folds)
    by_epochs = isinstance(estimator, ModelEstimator) and hasattr(estimator, "max_iter")
    by_epochs = by_epochs and not any("max_iter" in candidate for candidate in candidates)

    def folds_for(n_scored: int) -> int:
        return min(math.ceil(n_scored / bench.folds[-1].scored.size), n_folds)

    rounds = []
    for place, size in enumerate(sizes[:-1]):
        share = float(_FACTOR) ** (place + 1 - len(sizes))
        folds = folds_for(_ROWS_PER_ROUND * (place + 1))
        if by_epochs:
            epochs = math.ceil(
                share * max(_USUAL_EPOCHS, _FEWEST_ROW_VISITS / n_rows * _FACTOR ** (len(sizes) - 1))
            )
            limit = estimator.max_iter
            rounds.append(
                Round(size, folds, min(epochs, math.ceil(share * limit)) if limit else epochs, None)
            )
        else:
            rounds.append(Round(size, folds, None, min(max(round(share * n_rows), _FEWEST_ROWS), n_rows)))
    last = n_folds if all_folds else max(folds_for(_ROWS_TO_DECIDE_BY), min(n_folds, 2))
    return [*rounds, Round(sizes[-1], last, None, None)]


def halve(
    bench: Bench,
    candidates: list[dict[str, Any]],
    rounds: list[Round],
    scoring: str,
    journal: Journal,
    workers: Workers,
) -> list[dict[str, Any]]:
    """A record of each candidate, from the best down."""
    records: list[dict[str, Any]] = [
        {
            "number": number,
            "params": describe_parameter(candidate),
            "validation_scores": [],
            "fit_time": 0.0,
            "error": None,
        }
        for number, candidate in enumerate(candidates)
    ]
    sign = 1 if scoring in ERRORS else -1

    def standing(record: dict[str, Any]) -> tuple[Any, ...]:
        scores = record["validation_scores"]
        return record["error"] is not None, -len(scores), sign * scores[-1] if scores else 0

    for place, budget in enumerate(rounds):
        tried: list[dict[str, Any]] = []
        # If all who were promoted fail with more training, the next best get their turn.
        while not any(record["error"] is None for record in tried):
            if not (
                tried := [record for record in records if record["error"] is None][: budget.n_candidates]
            ):
                raise InputError(f"Every candidate failed. The first: {records[0]['error']}")
            folds = range(
                len(bench.folds) - budget.n_folds, len(bench.folds)
            )  # In time order, the last matter most.
            # so that the cores end together
            slowest_first = sorted(tried, key=lambda record: -record["fit_time"])
            keys = {
                record["number"]: {fold: f"{place}/{record['number']}/{fold}" for fold in folds}
                for record in slowest_first
            }
            tasks = {
                key: Turn(candidates[number], fold, budget, scoring)
                for number, own in keys.items()
                for fold, key in own.items()
                if key not in journal.attempts
            }
            _run(tasks, journal, workers, f"Round {place + 1} of {len(rounds)}")
            for record in tried:
                _judge(record, [journal.attempts[key] for key in keys[record["number"]].values()], scoring)
        records.sort(key=standing)
    return records


def _run(tasks: dict[str, Turn], journal: Journal, workers: Workers, doing: str) -> None:
    try:
        with quietly():
            for key, attempt in zip(tasks, workers.map(_attempt, list(tasks.values()), doing), strict=True):
                journal.record(key, attempt)
    finally:
        journal.save()


def _judge(record: dict[str, Any], attempts: list[Attempt], scoring: str) -> None:
    record["fit_time"] += sum(attempt.fit_time for attempt in attempts)
    scores = [attempt.score for attempt in attempts if attempt.score is not None]
    if errors := [attempt.error for attempt in attempts if attempt.error]:
        record["error"] = errors[0]
    elif not scores:
        record["error"] = f"The validation rows leave its {scoring} undefined."
    else:
        record["validation_scores"].append(float(np.mean(scores)))


def _attempt(bench: Bench, task: Turn) -> Attempt:
    def run() -> Attempt:
        limit = {"max_iter": task.budget.max_iter} if task.budget.max_iter else {}
        learner = replace(
            bench.learners[0].with_parameters(**task.parameters, **limit), most_rows=task.budget.max_rows
        )
        training, scored = bench.sides(task.fold)
        started = time.perf_counter()
        estimator = learner.fit(learner.affordable(training))
        fit_time = time.perf_counter() - started
        answered = answer(estimator, bench.question, scored)
        return Attempt(score(bench.question, answered, [task.scoring])[task.scoring], fit_time)

    outcome = or_failure(run)
    return Attempt(error=outcome.cause) if isinstance(outcome, Failure) else outcome
