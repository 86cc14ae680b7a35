"""Permutation importance: how much worse the answers get when one original column is shuffled."""

import math
from typing import Any

import numpy as np

from ranvier.data.sources import take_rows
from ranvier.workflows.answered import Question, estimate
from ranvier.workflows.columns import as_input, mixable, with_columns_of
from ranvier.workflows.rows import Rows

Rises = dict[str, tuple[float, float]]  # for each column, the mean rise in loss and its standard error

_GLANCE_ROWS = (200, 2000)
_GLANCE_PASSES = 5  # over the training rows, where a fit makes at least some dozens
# More columns than this are shuffled in blocks, and the blocks that matter most are split further.
_BLOCKS, _SPLIT_INTO = 64, 4
_FEWEST_DONORS = 10
_LEAST_PROBABILITY = 1e-7


def measure_of(question: Question, has_probabilities: bool) -> str:
    """The loss that importance is a rise in. That of numbers is in shares of each target's variance."""
    if not question.has_classes:
        return "unexplained_variance"
    return "log_loss" if has_probabilities else "error_rate"


def glance(estimator: Any, question: Question, scored: Rows, table: Rows, seed: int) -> Rises:
    """The importance of the leading columns, at a small part of the cost of fitting to `table`."""
    if len(scored.X.shape) != 2:
        return {}
    random = np.random.default_rng(seed)
    size = int(np.clip(_GLANCE_PASSES * len(table) // scored.X.shape[1], *_GLANCE_ROWS))
    if len(scored) > size:
        scored = scored.take(random.choice(len(scored), size, replace=False))
    is_wide = scored.X.shape[1] > _BLOCKS
    n_repeats = 1 if is_wide else min(_GLANCE_ROWS[0] // len(scored), 5) or 1
    shuffler = Shuffler(estimator, question, scored, table, n_repeats, random)
    names = list(shuffler.places)
    blocks = _split(names, _BLOCKS)
    while len(blocks) < sum(map(len, blocks)):
        blocks.sort(key=lambda block: -shuffler.rise(block)[0])
        blocks = [part for block in blocks[: _BLOCKS // _SPLIT_INTO] for part in _split(block, _SPLIT_INTO)]
    return {name: shuffler.rise([name]) for [name] in blocks}


def _split(names: list[str], parts: int) -> list[list[str]]:
    return [names[first::parts] for first in range(min(parts, len(names)))]


class Shuffler:
    """Scores `rows` with some columns taken from other rows. `table` stands in if they are few."""

    def __init__(
        self,
        estimator: Any,
        question: Question,
        rows: Rows,
        table: Rows,
        n_repeats: int,
        random: np.random.Generator,
    ) -> None:
        self._estimator, self._question, self._weights = estimator, question, rows.weights
        X, self.places = mixable(estimator, rows.X)
        repeated = np.tile(np.arange(len(rows)), n_repeats)
        self._X, self._truth = take_rows(X, repeated), question.truth(rows)[repeated]
        if len(rows) >= _FEWEST_DONORS:
            self._donors = take_rows(
                X, np.concatenate([random.permutation(len(rows)) for _ in range(n_repeats)])
            )
        else:
            self._donors = mixable(
                estimator, take_rows(table.X, random.integers(len(table), size=repeated.size))
            )[0]
        if not question.has_classes:
            usual = rows if len(rows) >= _FEWEST_DONORS else table
            self._variances = np.ma.masked_invalid(question.truth(usual)).var(axis=0).filled(0)
        self._n_repeats = n_repeats
        self._before = self._losses(self._X)

    def rise(self, names: list[str]) -> tuple[float, float]:
        mixed = with_columns_of(self._X, self._donors, (at for name in names for at in self.places[name]))
        rises = (self._losses(mixed) - self._before).reshape(self._n_repeats, -1).mean(axis=0)
        shares = np.ones(rises.size) if self._weights is None else self._weights
        shares = shares / shares.sum()
        mean = float(shares @ rises)
        return mean, float(np.linalg.norm(shares * (rises - mean)))

    def _losses(self, X: Any) -> np.ndarray:
        """One for each row, which scikit-learn's metrics do not give."""
        truth, question = self._truth, self._question
        values, chosen = estimate(self._estimator, question, as_input(self._estimator, X))
        self.measure = measure_of(question, values is not None)
        if values is None:
            losses = chosen != truth
        elif question.has_classes:
            given = values[np.arange(len(truth)), truth] if question.labels else 1 - abs(truth - values)
            losses = -np.log(given.clip(_LEAST_PROBABILITY))
        else:
            losses = (truth - values) ** 2 / np.where(self._variances > 0, self._variances, np.inf)
        return np.nan_to_num(losses.astype(float)).reshape(len(truth), -1).mean(axis=1)


def rank_columns(folds: list[Rises], overlap: float = 0) -> list[dict[str, Any]]:
    """The mean over the folds, most important first. A column that a fold passed over counts as 0 there."""
    ranked: list[dict[str, Any]] = []
    for name in dict.fromkeys(name for fold in folds for name in fold):
        means, errors = np.array([fold.get(name, (0, 0)) for fold in folds]).T
        error = errors[0] if len(folds) == 1 else means.std(ddof=1) * math.sqrt((1 + overlap) / len(folds))
        ranked.append({"column": name, "importance": float(means.mean()), "standard_error": float(error)})
    return sorted(ranked, key=lambda column: -column["importance"])
