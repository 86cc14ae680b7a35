"""What a solver works on: a network, the rows to learn from, and the rows to judge by."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples
from ranvier.engine.runner import Evaluator
from ranvier.network.network import Network


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of a set of examples."""

    examples: Examples
    rows: np.ndarray

    @cached_property
    def weight(self) -> float:
        """The rows' total weight, by which sums of losses are divided."""
        weights = self.examples.weights
        return self.rows.size if weights is None else float(weights[self.rows].sum(dtype=np.float64))

    @cached_property
    def target_weights(self) -> np.ndarray:
        """The weight of each target in each row: 0 where it is blank."""
        known, weights = ~np.isnan(self.examples.targets[self.rows]), self.examples.weights
        return known * (1.0 if weights is None else weights[self.rows, None])

    @property
    def has_classes(self) -> bool:
        """Whether the loss is a log loss of labels."""
        return self.examples.loss in (Loss.softmax, Loss.logistic)

    def glance(self) -> "Sample":
        """A few hundred of the rows, evenly spaced."""
        return replace(self, rows=self.rows[:: self.rows.size // 256 + 1].copy())

    def mean(self, losses: np.ndarray) -> float:
        return float(losses.sum(dtype=np.float64)) / self.weight

    def loss(self, network: Network) -> float:
        return self.mean(Evaluator(network.plan, self.examples, 1).losses(network.padded, self.rows))


class Windows(NamedTuple):
    """Training rows that are on disk. Each window is a random sample of them, and may be empty."""

    n_rows: int
    n_windows: int
    load: Callable[[int], Sample | None]


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise (sum of weighted losses + alpha / 2 * sum of squared weights) / total weight."""

    network: Network  # where to start
    training: Sample
    validation: Sample | None = None
    score: Callable[[np.ndarray], float] | None = None  # of the validation rows' raw scores
    weight_unit: float = 1.0  # the sample weight that a row weight of 1 stands for
    loss_unit: float = 1.0  # turns a loss on scaled targets into the one reported
    n_jobs: int | None = None
    frozen: np.ndarray | None = None  # true for each weight that must stay as it starts
    paces: np.ndarray | None = None  # a factor on the rate for each weight; stochastic solvers only
    decays: np.ndarray | None = None  # a factor on alpha for each weight; full-batch solvers only
    stored: Windows | None = None  # more rows like those of `training`; stochastic solvers only

    @property
    def n_rows(self) -> int:
        """How many there are to learn from."""
        return self.training.rows.size + (self.stored.n_rows if self.stored else 0)

    @property
    def weight(self) -> float:
        """Their total weight. Stored rows are taken to weigh what the others do on average."""
        return self.training.weight * (self.n_rows / self.training.rows.size)

    @cached_property
    def fixed(self) -> np.ndarray | None:
        """True for each weight that is frozen or pruned."""
        masks = [mask for mask in (self.frozen, self.network.pruned) if mask is not None]
        return np.any(masks, axis=0) if masks else None

    @cached_property
    def penalty_factors(self) -> np.ndarray:
        factors = self.network.architecture.penalised() if self.decays is None else self.decays
        return factors.astype(self.network.dtype)

    def squared_weights(self, flat: np.ndarray) -> float:
        # Not a BLAS product, whose last digits can depend on its number of threads.
        return float(np.einsum("i,i,i", flat, flat, self.penalty_factors))
