"""A model: an encoder, networks and a decoder. It is all that prediction needs."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ranvier.data.encoder import Encoder, Raw
from ranvier.data.targets import Decoder, Numbers
from ranvier.engine.examples import Inputs
from ranvier.errors import InputError
from ranvier.network.network import Network, Parts
from ranvier.solvers.posterior import Posterior

_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Model:
    """Raw values in, raw values out."""

    encoder: Encoder
    network: Network
    decoder: Decoder
    posterior: Posterior | None = None

    def __post_init__(self) -> None:
        sizes = self.network.architecture.sizes
        if (sizes[0], sizes[-1]) != (self.encoder.n_inputs, self.decoder.n_outputs):
            raise InputError(
                f"The network has {sizes[0]} inputs and {sizes[-1]} outputs, but the data needs "
                f"{self.encoder.n_inputs} and {self.decoder.n_outputs}."
            )
        if self.posterior:
            found = (
                self.posterior.factor.shape[1:],
                self.posterior.noise.shape,
                self.network.dtype,
                type(self.decoder),
            )
            if found != (self.network.weights.shape, sizes[-1:], np.float64, Numbers):
                raise InputError("The error bars do not belong to this network.")

    def inputs(self, X: Any) -> Inputs:
        """`X` is an array, a sparse matrix or a frame, or what `encoder.read` or this method made of one."""
        if isinstance(X, Inputs):
            return X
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

    def with_posterior(self, posterior: Posterior) -> "Model":
        """With error bars, if this is a regression. The noise comes on the scaled targets."""
        if not isinstance(self.decoder, Numbers) or self.decoder.link == "exp":
            return self
        return replace(self, posterior=replace(posterior, noise=posterior.noise * self.decoder.scaling.scale))

    def deviations(self, X: Any) -> np.ndarray:
        """The standard deviation of a new observation about `estimate`, (rows, targets)."""
        if self.posterior is None:
            raise InputError(
                "Error bars need a least-squares regression that was last trained with solver='bayes'."
            )
        inputs, network = self.inputs(X), self.network
        scores = network.outputs(inputs)
        spread = np.empty(scores.shape)
        for rows in np.array_split(np.arange(len(scores)), len(scores) // _ROWS_AT_ONCE + 1):
            block = inputs.take(rows)
            for output, direction in enumerate(np.eye(scores.shape[1])):
                jacobian = network.jacobian(block, np.tile(direction, (rows.size, 1)))
                spread[rows, output] = np.linalg.norm(self.posterior.factor @ jacobian, axis=0)
        return np.hypot(self.decoder.decode_slopes(scores, spread[:, :, None])[:, :, 0], self.posterior.noise)

    def unscaled_weights(self) -> Parts:
        """The weights in float64, with all scaling folded in."""
        parts = self.network.architecture.split(self.network.weights.astype(np.float64))
        centre, factor = self.encoder.input_scaling()
        for weights, biases in _fed_by_inputs(parts):
            weights *= factor[:, None]
            biases -= centre @ weights
        if isinstance(self.decoder, Numbers):
            shift, factor = self.decoder.score_scaling()
            for array in (parts.weights[-1], parts.biases[-1], *parts.skips):
                array *= factor
            parts.biases[-1] += shift
        return parts

    def with_unscaled_weights(self, given: Parts) -> "Model":
        """The inverse of `unscaled_weights`."""
        flat = np.empty(self.network.architecture.n_weights)
        parts = self.network.architecture.split(flat)
        wanted, found = ([np.shape(array) for array in chain(*side)] for side in (parts, given))
        if wanted != found:
            raise InputError(f"Weights and biases must have the shapes {wanted}, got {found}.")
        for array, values in zip(chain(*parts), chain(*given), strict=True):
            array[:] = values
        if not np.isfinite(flat).all():
            raise InputError("Weights and biases must be finite numbers.")

        encoder, decoder = replace(self.encoder, scaling=self.encoder.scaling.invertible()), self.decoder
        if isinstance(decoder, Numbers):
            decoder = replace(decoder, scaling=decoder.scaling.invertible())
            shift, factor = decoder.score_scaling()
            parts.biases[-1] -= shift
            for array in (parts.weights[-1], parts.biases[-1], *parts.skips):
                array /= factor
        centre, factor = encoder.input_scaling()
        for weights, biases in _fed_by_inputs(parts):
            biases += centre @ weights
            weights /= factor[:, None]
        return Model(encoder, self.network.with_weights(flat.astype(self.network.dtype)), decoder)


def _fed_by_inputs(parts: Parts) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(parts.weights[0], parts.biases[0]), *((skip, parts.biases[-1]) for skip in parts.skips)]
