"""A model: an encoder, networks and a decoder. It is all that prediction needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ranvier.data.encoder import Encoder, Raw
from ranvier.data.targets import Decoder, Numbers
from ranvier.engine.examples import Inputs
from ranvier.errors import InputError
from ranvier.network.network import Network


@dataclass(frozen=True, eq=False)
class Model:
    """Raw values in, raw values out."""

    encoder: Encoder
    network: Network
    decoder: Decoder

    def __post_init__(self) -> None:
        sizes = self.network.architecture.sizes
        if (sizes[0], sizes[-1]) != (self.encoder.n_inputs, self.decoder.n_outputs):
            raise InputError(
                f"The network has {sizes[0]} inputs and {sizes[-1]} outputs, but the data needs "
                f"{self.encoder.n_inputs} and {self.decoder.n_outputs}."
            )

    def inputs(self, X: Any) -> Inputs:
        """`X` is an array, a sparse matrix or a frame, or what `encoder.read` made of one."""
        return self.encoder.encode(X if isinstance(X, Raw) else self.encoder.read(X), self.network.dtype)

    def estimate(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """Probabilities (rows, classes), or values (rows, targets)."""
        scores = self.network.outputs(self.inputs(X), n_jobs)
        if not np.isfinite(scores).all():
            row = np.isfinite(scores).all(axis=1).argmin()
            raise InputError(
                f"Row {row + 1} has values so large that the network overflows. Check their units."
            )
        return self.decoder.decode(scores)

    def predict(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        return self.decoder.answer(self.estimate(X, n_jobs))

    def slopes(self, X: Any) -> np.ndarray:
        """Derivatives of `estimate` by the unscaled inputs, (rows, classes or targets, inputs)."""
        inputs = self.inputs(X)
        slopes = self.network.input_slopes(inputs) * self.encoder.input_scaling()[1]
        return self.decoder.decode_slopes(self.network.outputs(inputs), slopes)

    def unscaled_layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's (weights, biases) in float64, with all scaling folded in."""
        layers = self.network.architecture.split(self.network.weights.astype(np.float64))
        centre, factor = self.encoder.input_scaling()
        weights, biases = layers[0]
        weights *= factor[:, None]
        biases -= centre @ weights
        if isinstance(self.decoder, Numbers):
            (weights, biases), (shift, factor) = layers[-1], self.decoder.score_scaling()
            weights *= factor
            biases[:] = biases * factor + shift
        return layers

    def with_unscaled_layers(self, coefs: Sequence[Any], intercepts: Sequence[Any]) -> "Model":
        """The inverse of `unscaled_layers`."""
        flat = np.empty(self.network.architecture.n_weights)
        layers = self.network.architecture.split(flat)
        wanted = [array.shape for side in zip(*layers, strict=True) for array in side]
        found = [np.shape(array) for array in (*coefs, *intercepts)]
        if wanted != found:
            raise InputError(f"Weights and biases must have the shapes {wanted}, got {found}.")
        for (weights, biases), *given in zip(layers, coefs, intercepts, strict=True):
            weights[:], biases[:] = given
        if not np.isfinite(flat).all():
            raise InputError("Weights and biases must be finite numbers.")

        encoder, decoder = replace(self.encoder, scaling=self.encoder.scaling.invertible()), self.decoder
        if isinstance(decoder, Numbers):
            decoder = replace(decoder, scaling=decoder.scaling.invertible())
            (weights, biases), (shift, factor) = layers[-1], decoder.score_scaling()
            weights /= factor
            biases[:] = (biases - shift) / factor
        centre, factor = encoder.input_scaling()
        weights, biases = layers[0]
        biases += centre @ weights
        weights /= factor[:, None]
        return Model(encoder, self.network.with_weights(flat.astype(self.network.dtype)), decoder)
