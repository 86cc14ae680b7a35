"""A whole model as a graph, with what its inputs and outputs mean."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from ranvier import limits
from ranvier.committee import Committee
from ranvier.data.targets import Classes, Decoder, target_names
from ranvier.errors import DataWarning, InputError
from ranvier.formats.exporting import graph
from ranvier.formats.exporting.decoding import combined, decoded
from ranvier.formats.exporting.encoding import Encoding
from ranvier.formats.exporting.graph import Node
from ranvier.formats.exporting.interface import ImageInterface, Interface
from ranvier.formats.exporting.networks import scores_of
from ranvier.formats.exporting.pixels import scaled_pixels
from ranvier.formats.exporting.ties import is_threshold_network, without_ties
from ranvier.model import Model
from ranvier.network.network import Network

_FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True, eq=False)
class Program:
    model: Model | Committee  # It takes what `interface.source` gives.
    interface: Interface
    networks: tuple[Network, ...]  # the model's, without ties
    result: Node  # probabilities or targets

    @classmethod
    def of(cls, model: Model | Committee, interface: Interface, rows: np.ndarray) -> "Program":
        """`rows` are inputs for which a threshold network must decide as the model does."""
        n_weights = sum(network.weights.size for network in model.networks)
        limits.require_at_most(n_weights, limits.MAX_EXPORTED_WEIGHTS, "weights in an export", "Prune it.")
        networks, decides = model.networks, is_threshold_network(model)
        if decides:
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                networks = (without_ties(networks[0], model.inputs(interface.source(rows))),)
        if isinstance(interface, ImageInterface):
            vector, inputs = scaled_pixels(interface), np.arange(model.encoder.n_inputs)
        else:
            encoding = Encoding.of(interface, networks)
            _require_float32_columns(model, encoding)
            vector, inputs = encoding.vector(), encoding.inputs
        if isinstance(model, Model):
            result = decoded(model.decoder, scores_of(networks[0], vector, inputs), keeps_signs=decides)
        else:
            members = enumerate(model.networks, 1)
            result = combined(model, [scores_of(each, vector, inputs, f"_net{n}") for n, each in members])
        held = (array for node in graph.in_order(result) for array in graph.numbers_in(node))
        if any((abs(array) > _FLOAT32.max).any() for array in held):
            raise InputError("The model has weights or targets too large for float32. Rescale and fit again.")
        return cls(replace(model, encoder=interface.encoder), interface, networks, result)

    @property
    def decoder(self) -> Decoder:
        return self.model.decoder

    @property
    def classes(self) -> Classes | None:
        """The decoder, if the answer is one of its classes."""
        decoder = self.decoder
        return decoder if isinstance(decoder, Classes) and not decoder.multilabel else None

    def output_names(self) -> list[str]:
        """Of the classes or targets."""
        if classes := self.classes:
            return list(map(str, classes.labels.tolist()))
        return list(self.decoder.names or target_names(self.decoder.n_outputs))


def _require_float32_columns(model: Model | Committee, encoding: Encoding) -> None:
    factors = encoding.factors
    unfit = (abs(encoding.centres) > _FLOAT32.max) | (factors > 1 / _FLOAT32.tiny)
    unfit |= (factors > 0) & (factors < _FLOAT32.tiny)
    if unfit.any():
        name = model.encoder.field(encoding.numbers[unfit.argmax()]).name
        raise InputError(f"Column {name!r} lies outside the range of float32. Rescale it and fit again.")
