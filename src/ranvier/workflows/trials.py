"""One fit and what it answers for rows that it never saw; and many of those, of which any may fail."""

import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ranvier.errors import DataWarning, InputError
from ranvier.estimators.perceptron import Perceptron
from ranvier.estimators.workers import fit_size
from ranvier.workflows.answered import Answered, Question, answer, interval_ends, trivially
from ranvier.workflows.dependence import Grid
from ranvier.workflows.importance import Rises, glance
from ranvier.workflows.learner import Learner
from ranvier.workflows.rows import Rows
from ranvier.workflows.scores import Scores, score
from ranvier.workflows.splitting import Fold

Result = TypeVar("Result")
_TRAINING_ROWS_SCORED = 50_000  # over all folds


class Failure(NamedTuple):
    cause: str


class Explaining(NamedTuple):
    importance: bool = True
    grids: tuple[Grid, ...] = ()
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Trial:
    scored: Answered
    baseline: Answered
    trained: Answered | None = None  # some of the training rows
    rises: Rises = field(default_factory=dict)
    curves: list[np.ndarray] = field(default_factory=list)
    bounds: np.ndarray | None = None
    scores: Scores = field(default_factory=dict)
    fit_time: float | None = None
    cut_short: bool = False


@dataclass(frozen=True, eq=False)
class Bench:
    """All that the folds of one or more learners have in common, and so what a worker is sent once."""

    rows: Rows
    learners: list[Learner]
    question: Question
    folds: list[Fold]
    explaining: Explaining = field(default_factory=lambda: Explaining(importance=False))
    singly: bool = False  # one row or group is left out at a time

    @property
    def task_size(self) -> int:
        return fit_size(self.rows.X)

    def sides(self, fold: int) -> tuple[Rows, Rows]:
        """The training rows and the scored rows."""
        chosen = self.folds[fold]
        return self.rows.take(chosen.training_rows(len(self.rows))), self.rows.take(chosen.scored)


def examine(
    estimator: Any,
    question: Question,
    scored: Rows,
    known: Rows,
    explaining: Explaining,
    seen: Rows | None = None,
    answered: Answered | None = None,
) -> Trial:
    """The answers for `scored`, and for any training rows `seen`. The baseline learns from `known`.

    The answers for `scored` may be there already, as `answered`.
    """
    answered = answered or answer(estimator, question, scored)
    return Trial(
        answered,
        trivially(question, answered, question.truth(known), known.weights),
        answer(estimator, question, seen) if seen else None,
        glance(estimator, question, scored, known, explaining.seed) if explaining.importance else {},
        [grid.curve(estimator, question, scored.X) for grid in explaining.grids],
        interval_ends(estimator, scored.X, answered.values),
    )


def run_fold(bench: Bench, task: tuple[int, int]) -> Trial | Failure:
    """`task` is the places of a learner and a fold."""

    def run() -> Trial:
        learner, (training, scored) = bench.learners[task[0]], bench.sides(task[1])
        training = learner.affordable(training)
        started = time.perf_counter()
        estimator = learner.fit(training)
        fit_time = time.perf_counter() - started
        seen = sample_of(
            training, min(max(len(scored), 500), _TRAINING_ROWS_SCORED // len(bench.folds) + 1), task[1]
        )
        # Without the row left out, its class would always be a little rarer, and the baseline always wrong.
        known = bench.rows if bench.singly and bench.rows.groups is None else training
        trial = examine(estimator, bench.question, scored, known, bench.explaining, seen)
        stopped_early = getattr(getattr(estimator, "progress_", None), "cut_short", False)
        is_meant_to_converge = bool(getattr(estimator, "max_iter", None)) or isinstance(estimator, Perceptron)
        return replace(
            trial,
            scores=score(bench.question, trial.scored),
            fit_time=fit_time,
            cut_short=stopped_early and is_meant_to_converge,
        )

    return or_failure(run)


def sample_of(rows: Rows, size: int, seed: int) -> Rows:
    if len(rows) <= size:
        return rows
    return rows.take(np.random.default_rng(seed).choice(len(rows), size, replace=False))


def or_failure(work: Callable[[], Result]) -> Result | Failure:
    try:
        return work()
    except CancelledError:  # The whole run is being given up.
        raise
    except Exception as error:
        text = " ".join(str(error).split())
        return Failure(text if isinstance(error, InputError) else f"{type(error).__name__}: {text}")


@contextmanager
def quietly() -> Iterator[None]:
    """Around fits to parts of a table. A value found on one side only is the split's doing."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
