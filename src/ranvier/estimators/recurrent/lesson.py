"""Encoded sequences with their answers, and how they are cut up and held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ranvier.data.sequences.steps import bounds_of
from ranvier.data.splits import first_of_each, hold_out
from ranvier.engine.examples import Examples, Sequences
from ranvier.solvers.problem import Sample

# With fewer sequences than this, batches and a hold-out are made of their parts.
_MANY_SEQUENCES = 32
_SHORTEST_STRETCH, _MOST_STRETCHES = 50, 5


@dataclass(frozen=True, eq=False)
class _StepSample(Sample):
    """Some sequences, whose weight is that of their steps."""

    @cached_property
    def weight(self) -> float:
        sequences, weights = self.examples.inputs.sequences, self.examples.weights
        assert sequences is not None
        assert weights is not None
        before = np.cumulative_sum(weights, dtype=np.float64, include_initial=True)[sequences.bounds]
        return float(np.diff(before)[self.rows].sum())


class Lesson(NamedTuple):
    """Encoded sequences and their answers. An answer of weight 0 is not asked for."""

    examples: Examples
    encoded: np.ndarray  # what the decoder's `encode` made of the answers
    weights: np.ndarray
    per_step: bool

    @property
    def bounds(self) -> np.ndarray:
        assert self.examples.inputs.sequences
        return self.examples.inputs.sequences.bounds

    @property
    def owners(self) -> np.ndarray:
        """The sequence of each answer."""
        numbers = np.arange(self.bounds.size - 1)
        return np.repeat(numbers, np.diff(self.bounds)) if self.per_step else numbers

    @property
    def is_few_series(self) -> bool:
        return self.per_step and self.bounds.size <= _MANY_SEQUENCES

    def only(self, answers: np.ndarray) -> "Lesson":
        return self._replace(weights=self.weights * answers)

    def in_pieces(self, reach: int) -> "Lesson":
        """With deltas going back at most `reach` steps. Longer sequences of answers are cut evenly."""
        bounds, continued = self.bounds, None
        if self.per_step and (lengths := np.diff(bounds)).max() > reach:
            counts = np.maximum(-(-lengths // reach), 1)
            owners, firsts = np.repeat(np.arange(counts.size), counts), bounds_of(counts)
            places = np.arange(1, owners.size + 1) - firsts[owners]
            bounds = np.append(0, bounds[owners] + lengths[owners] * places // counts[owners])
            continued = places < counts[owners]
        inputs = self.examples.inputs._replace(sequences=Sequences(bounds, reach, continued))
        return self._replace(examples=self.examples._replace(inputs=inputs))

    def sample(self) -> Sample:
        """The sequences that have something to learn. They weigh 1 on average, whatever their length."""
        totals = np.bincount(self.owners, self.weights, self.bounds.size - 1)
        sequences, is_needed = self.examples.inputs.sequences, totals > 0
        if (
            sequences and sequences.continued is not None
        ):  # A piece is also needed for the state that it leaves.
            wholes = np.append(0, np.cumsum(~sequences.continued[:-1]))
            last = np.full(wholes[-1] + 1, -1)
            last[wholes[is_needed]] = np.flatnonzero(is_needed)
            is_needed = np.arange(wholes.size) <= last[wholes]
        rows = np.flatnonzero(is_needed)
        weights = (self.weights / totals[rows].mean()).astype(self.examples.targets.dtype)
        return (_StepSample if self.per_step else Sample)(self.examples._replace(weights=weights), rows)

    def held_out(
        self, copies: np.ndarray, are_classes: bool, share: float, turn: int, random: np.random.Generator
    ) -> np.ndarray:
        """A mask of the answers to judge by: sequences with their `copies`, or stretches of a few series.

        Each `turn` takes the stretches after those of the one before. The first, which a lone network takes,
        leaves a series' end to be learned, since it says most about the future.
        """
        owners, asked = self.owners, self.weights > 0
        counts = np.bincount(owners, asked, self.bounds.size - 1).astype(np.int64)
        if self.is_few_series:
            places = (asked.cumsum() - (counts.cumsum() - counts)[owners] - 0.5) / counts.clip(1)[owners]
            stretches = np.clip(counts * share // _SHORTEST_STRETCH, 1, _MOST_STRETCHES)[owners]
            is_held = asked & ((places * stretches - turn * share) % 1 < share)
            return is_held if is_held.sum() < asked.sum() else np.zeros_like(asked)
        present, is_held = np.flatnonzero(counts), np.zeros(counts.size, bool)
        strata = self.encoded[present, 0] if are_classes and not self.per_step else None
        is_held[present] = hold_out(first_of_each(copies[present]), strata, share, random)
        return asked & is_held[owners]
