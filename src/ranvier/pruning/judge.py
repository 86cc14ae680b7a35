"""Comparing networks on validation rows, with the noise of those rows in mind."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ranvier.data.marks import hits, spreads, squared_errors
from ranvier.data.targets import Classes, Decoder
from ranvier.engine.examples import Examples
from ranvier.engine.runner import Evaluator
from ranvier.network.network import Network

# A rise in loss is too small to count below this share of it, or of the cost of one sure mistake.
_TRIFLE_OF_LOSS, _TRIFLE_OF_MISTAKE = 0.02, 0.25


@dataclass(frozen=True, eq=False)
class Verdict:
    """How a network did on each row."""

    marks: np.ndarray  # whose mean is the accuracy, or R²
    losses: np.ndarray
    shares: np.ndarray  # of the rows' total weight
    trifle: float  # a difference in loss too small for these rows to show

    @cached_property
    def score(self) -> float:
        return float(self.shares @ self.marks)

    @cached_property
    def loss(self) -> float:
        return float(self.shares @ self.losses)

    @cached_property
    def error(self) -> float:
        return self._standard_error(self.marks)

    def _standard_error(self, values: np.ndarray) -> float:
        return float(np.linalg.norm(self.shares * (values - self.shares @ values)))

    def is_no_worse_than(self, other: "Verdict") -> bool:
        """Within one standard error of its score, and of its loss when they are compared row by row.

        Accuracy alone would let go of all that is known of a rare class.
        """
        noise = self._standard_error(self.losses - other.losses)
        is_close = self.score >= other.score - other.error - 1e-9
        return is_close and self.loss <= other.loss + max(
            noise, self.trifle, _TRIFLE_OF_LOSS * abs(other.loss)
        )


@dataclass(frozen=True, eq=False)
class Judge:
    examples: Examples
    wanted: np.ndarray  # what the decoder's `encode` made of y
    decoder: Decoder
    loss_unit: float = 1
    n_jobs: int | None = None

    @property
    def measure(self) -> Literal["accuracy", "r2"]:
        return "accuracy" if isinstance(self.decoder, Classes) else "r2"

    @cached_property
    def _shares(self) -> np.ndarray:
        given = self.examples.weights
        weights = np.ones(len(self.wanted)) if given is None else given.astype(float)
        return weights / weights.sum()

    def of_network(self, network: Network, inputs: np.ndarray | None = None) -> Verdict:
        """`inputs` is those that the network takes, if not all."""
        examples = self.examples
        if inputs is not None:
            examples = examples._replace(inputs=examples.inputs.of_columns(inputs))
        evaluate = Evaluator(network.plan, examples._replace(weights=None), self.n_jobs)
        scores, losses = evaluate(network.padded, np.arange(len(self.wanted)))
        estimates, shares = self.decoder.decode(scores), self._shares
        if not isinstance(self.decoder, Classes):
            return Verdict(self._marks(estimates), losses * self.loss_unit, shares, 0)
        # Unlike the log loss, the Brier score is not ruled by the one most confident mistake.
        multilabel = self.decoder.multilabel
        truth = self.wanted if multilabel else self.wanted == np.arange(estimates.shape[1])
        briers = np.nansum((estimates - truth) ** 2, axis=1) / (1 if multilabel else 2)
        return Verdict(self._marks(estimates), briers, shares, _TRIFLE_OF_MISTAKE * float(shares @ shares))

    def score(self, estimates: np.ndarray) -> float:
        """Of probabilities or values, from any model."""
        return float(self._shares @ self._marks(estimates))

    def _marks(self, estimates: np.ndarray) -> np.ndarray:
        decoder, wanted = self.decoder, self.wanted
        if isinstance(decoder, Classes):
            return hits(decoder.choose(estimates), wanted) * 1.0
        missed = squared_errors((estimates - decoder.scaling.centre) * decoder.scaling.factor, wanted)
        spread, scored = spreads(wanted, self._shares), ~np.isnan(wanted).all(axis=0)
        return 1 - (missed / np.where(spread > 0, spread, 1))[:, scored].mean(axis=1)
