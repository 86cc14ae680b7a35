"""A model of several networks, which share an encoder and a decoder."""

from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ranvier.data.encoder import Encoder
from ranvier.data.intervals import Intervals
from ranvier.data.targets import Decoder, Numbers
from ranvier.errors import InputError
from ranvier.model import Predictor
from ranvier.network.layers import Dense
from ranvier.network.network import Network


@dataclass(frozen=True, eq=False)
class Member:
    network: Network
    weight: float  # its share of the say
    kind: str = ""  # members made by one recipe have this in common


@dataclass(frozen=True, eq=False)
class Committee(Predictor):
    """Its raw scores are the weighted sum of its members'."""

    encoder: Encoder
    members: tuple[Member, ...]
    decoder: Decoder
    intervals: tuple[Intervals, ...] = ()  # one for each target of a regression

    def __post_init__(self) -> None:
        if len({network.dtype for network in self.networks}) != 1:
            raise InputError("A committee needs one or more networks, all of one float type.")
        if not all(0 < member.weight <= 1 for member in self.members):
            raise InputError("A member's weight must be above 0 and at most 1.")
        self._require_matching_sizes()
        if len(self.intervals) not in (0, isinstance(self.decoder, Numbers) * self.decoder.n_outputs):
            raise InputError("The intervals do not belong to these targets.")

    @property
    def networks(self) -> tuple[Network, ...]:
        return tuple(member.network for member in self.members)

    def describe_members(self) -> list[dict[str, Any]]:
        """For each kind of member, from the weightiest: its name, total weight, count and hidden layers."""
        kinds = defaultdict(list)
        for member in self.members:
            kinds[member.kind].append(member)
        described: list[dict[str, Any]] = [
            {
                "kind": kind,
                "weight": sum(member.weight for member in members),
                "networks": len(members),
                "hidden_layer_sizes": [
                    layer.units
                    for layer in members[0].network.architecture.layers[:-1]
                    if isinstance(layer, Dense)
                ],
            }
            for kind, members in kinds.items()
        ]
        return sorted(described, key=lambda kind: -kind["weight"])

    def estimate(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        inputs = self.inputs(X, n_jobs)
        scores = np.zeros((inputs.shape[0], self.decoder.n_outputs))
        for member in self.members:
            scores += member.weight * self._scores(member.network, inputs, n_jobs)
        return self.decoder.decode(scores)

    def bounds(self, estimates: np.ndarray, coverage: float) -> np.ndarray:
        if not self.intervals:
            return super().bounds(estimates, coverage)
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise InputError(f"The coverage must lie between 0 and 1, such as 0.9; got {coverage!r}.")
        pairs = zip(self.intervals, estimates.T, strict=True)
        reach = np.column_stack([intervals.half_widths(column, coverage) for intervals, column in pairs])
        return np.stack([estimates - reach, estimates + reach], axis=-1)
