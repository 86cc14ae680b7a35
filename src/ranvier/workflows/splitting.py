"""Choosing the rows to score on, with copies and groups on one side and the future out of training."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection as splitters

from ranvier.data.splits import hold_out
from ranvier.errors import InputError
from ranvier.estimators import checks
from ranvier.workflows.rows import Rows

HELD_OUT_SHARE = 0.2
FEWEST_ROWS = 20  # below this, the rows are better spent on training than on a score that means little
_MOST_LEFT_OUT_SINGLY = 10_000
_MOST_BALANCED_GROUPS = 1000  # StratifiedGroupKFold places them one by one. More even out by themselves.


class Fold(NamedTuple):
    scored: np.ndarray
    training: np.ndarray | None = None  # None for all the other rows
    repeat: int = 0

    def training_rows(self, n_rows: int) -> np.ndarray:
        return np.delete(np.arange(n_rows), self.scored) if self.training is None else self.training


def rows_to_score(rows: Rows, units: np.ndarray, seed: int, share: float | None = None) -> np.ndarray:
    """A mask of the latest rows, or else of whole `units` (see `Survey`), even across the classes.

    Without a `share`, too few rows give none.
    """
    if share is None:
        sizes = np.bincount(rows.strata[np.unique(units)] if rows.groups is None else rows.strata)
        share = HELD_OUT_SHARE if sizes[sizes > 1].sum() >= FEWEST_ROWS else 0
    if rows.times is not None:
        last_trained = np.sort(rows.times)[max(round(len(rows) * (1 - share)), 1) - 1]
        return rows.times > min(last_trained, rows.times.max() - 1) if share else np.zeros(len(rows), bool)
    if rows.groups is not None and share:
        share = max(share, 1 / np.unique(units).size)
    held = hold_out(units, rows.strata, share, np.random.default_rng(seed))
    # Rows that are in memory for a rare value of theirs would bias the scores.
    return held if rows.drawn is None else held & rows.drawn[units]


@dataclass(frozen=True)
class Splitting:
    """How to split: `cv` is a number of folds, "loo", a scikit-learn splitter or its splits."""

    cv: Any = None
    n_repeats: int = 1
    test_size: float | None = None
    seed: int = 0
    usual_folds: int = 10

    def __post_init__(self) -> None:
        share = checks.number("between 0 and 1", lambda value: 0 < value < 1)
        folds = checks.Allowed("a whole number above 1, or 'loo'", _is_cv)
        rules = {"cv": folds, "n_repeats": checks.COUNT, "test_size": checks.NONE | share}
        checks.check_parameters(self, rules)
        if self.cv is not None and self.test_size is not None:
            raise InputError("Give either `cv` or `test_size`, not both.")

    @property
    def method(self) -> str:
        """The report's `measured_on`."""
        if self.test_size is not None:
            return "holdout"
        singly = isinstance(self.cv, str | splitters.LeaveOneOut | splitters.LeaveOneGroupOut)
        return "leave_one_out" if singly else "cross_validation"

    @property
    def is_ours(self) -> bool:
        """Whether the splits are made here, and so keep copies together."""
        return isinstance(self.cv, Integral | str | None)

    def folds(self, rows: Rows, units: np.ndarray) -> list[Fold]:
        is_drawn = rows.times is None and (self.cv is None or isinstance(self.cv, Integral))
        if self.n_repeats > 1 and not is_drawn:
            raise InputError(
                "`n_repeats` needs splits that are drawn at random, and these are always the same."
            )
        folds = [
            fold._replace(repeat=repeat)
            for repeat in range(self.n_repeats)
            for fold in self._split(rows, units, (self.seed + repeat) % 2**32)
            if fold.scored.size
        ]
        if not folds:
            raise InputError(f"These {len(rows):,} rows leave none to score on. Hold out more of them.")
        return folds

    def _split(self, rows: Rows, units: np.ndarray, seed: int) -> list[Fold]:
        if self.test_size is not None:
            return [Fold(np.flatnonzero(rows_to_score(rows, units, seed, self.test_size)))]
        if not self.is_ours:
            return _given_folds(self.cv, rows)
        if rows.times is not None:
            return self._in_time_order(rows.times)
        firsts, codes = np.unique(units, return_inverse=True)
        what = "distinct rows" if rows.groups is None else "groups"
        splitter: Any = splitters.KFold(self._n_folds(firsts.size, what), shuffle=True, random_state=seed)
        if self.cv == "loo":
            if firsts.size > _MOST_LEFT_OUT_SINGLY:
                raise InputError(
                    f"Leave-one-out would make {firsts.size:,} fits. Give `cv` a number of folds."
                )
            splitter = splitters.LeaveOneOut()
        elif rows.labels and rows.groups is not None and firsts.size <= _MOST_BALANCED_GROUPS:
            if np.bincount(rows.strata).max() >= splitter.n_splits:
                splitter = splitters.StratifiedGroupKFold(splitter.n_splits, shuffle=True, random_state=seed)
                return [Fold(scored) for scored in _scored_by(splitter, rows.strata, codes)]
        elif np.bincount(rows.strata[firsts]).max() >= splitter.n_splits and rows.labels:
            splitter = splitters.StratifiedKFold(splitter.n_splits, shuffle=True, random_state=seed)
        places = np.empty(firsts.size, int)
        for place, scored in enumerate(_scored_by(splitter, rows.strata[firsts])):
            places[scored] = place
        return [Fold(np.flatnonzero(places[codes] == place)) for place in range(places.max() + 1)]

    def _in_time_order(self, times: np.ndarray) -> list[Fold]:
        if self.cv == "loo":
            raise InputError("Leave-one-out would train on the future. Give `cv` a number of folds.")
        distinct = np.unique(times)
        splitter = splitters.TimeSeriesSplit(self._n_folds(distinct.size - 1, "times after the first"))
        return [
            Fold(
                np.flatnonzero(np.isin(times, distinct[later])),
                np.flatnonzero(times <= distinct[earlier[-1]]),
            )
            for earlier, later in splitter.split(distinct)
        ]

    def _n_folds(self, available: int, what: str) -> int:
        wanted = int(self.cv) if isinstance(self.cv, Integral) else max(min(self.usual_folds, available), 2)
        if wanted > available:
            raise InputError(f"{wanted:,} folds need as many {what}, but there are only {available:,}.")
        return wanted


def _is_cv(cv: Any) -> bool:
    if isinstance(cv, Integral | str):
        return cv == "loo" if isinstance(cv, str) else int(cv) > 1
    return cv is None or hasattr(cv, "split") or np.iterable(cv)


def _scored_by(splitter: Any, strata: np.ndarray, groups: np.ndarray | None = None) -> list[np.ndarray]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return [scored for _, scored in splitter.split(strata, strata, groups)]


def _given_folds(cv: Any, rows: Rows) -> list[Fold]:
    if rows.times is not None:
        raise InputError("`time` makes its own splits, so `cv` must be a number of folds.")
    folds: list[Fold] = []
    numbers, times_scored = np.arange(len(rows)), np.zeros(len(rows), int)
    for training, scored in splitters.check_cv(cv).split(rows.X, rows.strata, rows.groups):
        training, scored = numbers[training], numbers[scored]
        sides = numbers if rows.groups is None else rows.groups
        if np.isin(sides[scored], sides[training]).any():
            what = "row" if rows.groups is None else "group"
            raise InputError(f"`cv` puts a {what} on both sides of split {len(folds) + 1}.")
        folds.append(Fold(scored, training, int(times_scored[scored].max(initial=0))))
        times_scored[scored] += 1
    return folds
