"""The network itself: its outputs, and their derivatives."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, islice, takewhile
from typing import Any, NamedTuple

import numpy as np

from ranvier import limits
from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples, Inputs
from ranvier.engine.host import aligned_zeros
from ranvier.engine.maps import Maps, Shape
from ranvier.engine.plan import Plan
from ranvier.engine.runner import Evaluator, Tracer
from ranvier.errors import InputError
from ranvier.network.image_layers import AveragePool, Convolution, ImageLayer, MaxPool, map_shapes
from ranvier.network.layers import Dense, Embedding, Recurrent

Layer = Dense | Embedding | Convolution | MaxPool | AveragePool | Recurrent


class Parts(NamedTuple):
    weights: list[np.ndarray]  # for each layer, (units below, units)
    biases: list[np.ndarray]
    skips: list[np.ndarray]  # (inputs, outputs), if there are skip connections


@dataclass(frozen=True)
class Architecture:
    """The shape of a network. The last layer gives raw scores, which a loss or a decoder takes on."""

    n_inputs: int
    layers: tuple[Layer, ...]
    skip: bool = False  # the inputs also feed the last layer directly
    image_shape: Shape | None = None  # if the inputs are images: their height, width and channels

    def __post_init__(self) -> None:
        if type(self.n_inputs) is not int or self.n_inputs < 1 or not self.layers:
            raise InputError("A network needs at least one input and one layer.")
        first, *later = self.layers
        if isinstance(first, Embedding) and (max(first.columns) >= self.n_inputs or self.skip or not later):
            raise InputError("An embedding takes the network's inputs, and only to pass them to a layer.")
        if any(isinstance(layer, Embedding) for layer in later):
            raise InputError("Only the first layer can be an embedding.")
        limits.require_at_most(len(self.layers), limits.MAX_LAYERS, "layers", "Use fewer.")
        self._check_images()
        self._check_recurrence()
        limits.require_at_most(
            self.n_weights, limits.MAX_WEIGHTS, "weights", "Use smaller layers or fewer inputs."
        )

    def _check_images(self) -> None:
        if any(isinstance(layer, ImageLayer) for layer in self.row_layers):
            raise InputError("Convolutions and poolings must come before all dense layers.")
        if self.image_shape is None:
            if self.image_layers:
                raise InputError("Convolutions and poolings take images, and these inputs are not.")
        elif min(self.image_shape) < 1 or math.prod(self.image_shape) != self.n_inputs:
            raise InputError(f"Images of shape {self.image_shape} do not make {self.n_inputs:,} inputs.")
        elif self.skip or isinstance(self.layers[0], Embedding):
            raise InputError("A network for images has no embedding and no skip connections.")

    def _check_recurrence(self) -> None:
        if not self.is_recurrent:
            return
        *cells, last = self.layers
        recurrent = [layer for layer in cells if isinstance(layer, Recurrent)]
        if self.image_shape or recurrent != cells or not isinstance(last, Dense) or last != Dense(last.units):
            raise InputError("A recurrent network has only recurrent layers, and then one linear layer.")
        if any(layer.last_only for layer in recurrent[:-1]):
            raise InputError("Only the top recurrent layer can pass on its last step alone.")

    @cached_property
    def is_recurrent(self) -> bool:
        return any(isinstance(layer, Recurrent) for layer in self.layers)

    @property
    def per_step(self) -> bool | None:
        """Whether a recurrent network answers at each step. For any other, None."""
        top = self.layers[-2:][0]
        return not top.last_only if isinstance(top, Recurrent) else None

    @cached_property
    def image_layers(self) -> list[ImageLayer]:
        """The convolutions and poolings that the network starts with."""
        leading: Any = takewhile(lambda layer: isinstance(layer, ImageLayer), self.layers)
        return list(leading)

    @cached_property
    def row_layers(self) -> Any:
        """The layers after those."""
        return self.layers[len(self.image_layers) :]

    @cached_property
    def map_shapes(self) -> list[Shape]:
        """Of an image, and of what each of the `image_layers` makes of it."""
        return map_shapes(self.image_shape, self.image_layers) if self.image_shape else []

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        maps = map(math.prod, self.map_shapes[1:])
        return self.n_inputs, *maps, *(layer.units for layer in self.row_layers)

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """Of the matrices that the flat weights hold in turn: each layer's, then the skip connections."""
        shapes = [shape for shapes in self._layer_shapes for shape in shapes]
        return shapes + [(self.n_inputs, self.sizes[-1])] * self.skip

    @cached_property
    def _layer_shapes(self) -> list[list[tuple[int, int]]]:
        belows = [shape[2] for shape in self.map_shapes[:-1]] + list(self.sizes[len(self.image_layers) :])
        return [layer.shapes(below) for layer, below in zip(self.layers, belows, strict=False)]

    @property
    def is_dense(self) -> bool:
        return not self.image_shape and all(isinstance(layer, Dense) for layer in self.layers)

    @property
    def has_steps(self) -> bool:
        """Whether there are threshold units, through which no gradient passes."""
        return any(
            isinstance(layer, Dense | Convolution) and layer.activation == "step" for layer in self.layers
        )

    @cached_property
    def n_weights(self) -> int:
        return sum(rows * columns for rows, columns in self.shapes)

    def matrices(self, flat: np.ndarray) -> list[np.ndarray]:
        """Views of a flat vector in `shapes`. Any further axes of `flat` are kept."""
        ends = accumulate(rows * columns for rows, columns in self.shapes)
        return [
            flat[end - rows * columns : end].reshape(rows, columns, *flat.shape[1:])
            for end, (rows, columns) in zip(ends, self.shapes, strict=True)
        ]

    def by_layer(self, flat: np.ndarray) -> list[tuple[Layer, list[np.ndarray]]]:
        """Each layer, with its own of `matrices`."""
        matrices = iter(self.matrices(flat))
        return [
            (layer, list(islice(matrices, len(shapes))))
            for layer, shapes in zip(self.layers, self._layer_shapes, strict=True)
        ]

    def split(self, flat: np.ndarray) -> Parts:
        """Views of a dense network's flat vector by what its numbers do."""
        matrices, depth = self.matrices(flat), len(self.layers)
        return Parts(
            [matrix[:-1] for matrix in matrices[:depth]],
            [matrix[-1] for matrix in matrices[:depth]],
            matrices[depth:],
        )

    def penalised(self) -> np.ndarray:
        """True for each weight that an L2 penalty covers. Biases are spared."""
        mask = np.zeros(self.n_weights, bool)
        for layer, matrices in self.by_layer(mask):
            for view in layer.penalised(matrices):
                view[:] = True
        if self.skip:
            self.matrices(mask)[-1][:] = True
        return mask

    def plan(self, dtype: np.dtype) -> Plan:
        return _plan(self, dtype)


@lru_cache(maxsize=64)
def _plan(architecture: Architecture, dtype: np.dtype) -> Plan:
    plan = Plan(architecture.n_inputs, dtype)
    buffer = plan.input
    if architecture.image_shape:
        maps = Maps(plan, architecture.image_shape)
        for image_layer in architecture.image_layers:
            image_layer.add_to(maps)
        buffer = maps.finish()
    for depth, layer in enumerate(architecture.row_layers, 1):
        buffer = layer.add_to(plan, buffer, skip=architecture.skip and depth == len(architecture.layers))
    return plan.finish()


@dataclass(frozen=True, eq=False)
class Network:
    """An architecture and its weights, float32 or float64. Training gives a new one."""

    architecture: Architecture
    weights: np.ndarray
    pruned: np.ndarray | None = None  # true for each weight that is gone: it is 0, and training leaves it so

    def __post_init__(self) -> None:
        expected = (self.architecture.n_weights,)
        if self.weights.shape != expected or self.weights.dtype not in (np.float32, np.float64):
            raise InputError(
                f"The network takes {expected[0]:,} float weights, "
                f"got {self.weights.dtype} of shape {self.weights.shape}."
            )
        if self.pruned is not None and (self.pruned.shape, self.pruned.dtype) != (expected, bool):
            raise InputError("The pruned weights must be marked by one flag for each weight.")

    def __reduce__(self) -> tuple[Any, ...]:
        # The padded copy suits only this processor.
        return Network, (self.architecture, self.weights, self.pruned)

    @property
    def dtype(self) -> np.dtype:
        return self.weights.dtype

    @property
    def n_live(self) -> int:
        """How many weights, biases included, pruning has left."""
        return self.weights.size - (0 if self.pruned is None else int(np.count_nonzero(self.pruned)))

    @cached_property
    def plan(self) -> Plan:
        return self.architecture.plan(self.dtype)

    @cached_property
    def padded(self) -> np.ndarray:
        padded = aligned_zeros(self.plan.weight_size, self.dtype)
        self.plan.pad(self.weights, padded)
        return padded

    def with_weights(self, weights: np.ndarray) -> "Network":
        return replace(self, weights=weights)

    def sharpened(self, factor: float, shifts: np.ndarray | float = 0) -> "Network":
        """The network whose scores are this one's times `factor`, plus `shifts`."""
        flat = self.weights.copy()
        last, *skips = self.architecture.matrices(flat)[-1 - self.architecture.skip :]
        for matrix in (last, *skips):
            matrix *= factor
        last[-1] += shifts
        return self.with_weights(flat)

    def clipped(self, low: np.ndarray, high: np.ndarray) -> "Network":
        """The network whose scores are this one's, cut off at these. It must have no skip connections."""
        architecture, count = self.architecture, low.size
        last = architecture.matrices(self.weights)[-1]
        # The cut score is low + relu(score - low) - relu(score - high).
        excesses = np.hstack([last, last])
        excesses[-1] -= np.r_[low, high]
        parts = self.weights[: -last.size], excesses, np.eye(count), -np.eye(count), low
        layers = *architecture.layers[:-1], Dense(2 * count, "relu"), Dense(count)
        return Network(replace(architecture, layers=layers), np.concatenate(parts, None, dtype=self.dtype))

    def outputs(self, inputs: Inputs, n_jobs: int | None = None) -> np.ndarray:
        """Raw scores, (rows, outputs). A row is a step of a sequence, or with `last_only` a whole one."""
        return Evaluator(self.plan, inputs, n_jobs)(self.padded, np.arange(inputs.n_examples))[0]

    def hidden(self, inputs: Inputs) -> list[np.ndarray]:
        """Each hidden layer's activations, (rows, units). Maps take their shape from `map_shapes`."""
        if self.architecture.is_recurrent:
            raise InputError("A recurrent network shows its hidden units through the `state` of a stream.")
        if self.architecture.image_shape:  # Maps are not kept, so each layer in turn is made the last.
            return [self._first(depth).outputs(inputs) for depth in range(1, len(self.architecture.layers))]
        buffers = self.plan.buffers[:-1]
        results = [np.empty((inputs.shape[0], buffer.units), self.dtype) for buffer in buffers]
        for tracer, rows in self._trace(inputs):
            for buffer, result in zip(buffers, results, strict=True):
                result[rows] = tracer.values(buffer)
        return results

    def _first(self, depth: int) -> "Network":
        architecture = replace(self.architecture, layers=self.architecture.layers[:depth])
        return Network(architecture, self.weights[: architecture.n_weights])

    def _require_dense(self, what: str) -> None:
        if not self.architecture.is_dense:
            raise InputError(
                f"{what} not available for a network that takes images or sequences, or has an embedding."
            )

    def input_slopes(self, inputs: Inputs) -> np.ndarray:
        """Derivatives of the scores by the inputs, (rows, outputs, inputs)."""
        self._require_dense("Derivatives by the inputs are")
        plan, (n_rows, n_inputs), n_outputs = self.plan, inputs.shape, self.architecture.sizes[-1]
        limits.require_memory(
            32 * n_rows * n_outputs * n_inputs, "The array of derivatives", "Use fewer rows."
        )
        slopes = np.zeros((n_rows, n_outputs, n_inputs))
        fed = [block for block in plan.blocks if block.source == plan.input]
        for output, seed in enumerate(np.eye(n_outputs, dtype=self.dtype)):
            for tracer, rows in self._trace(Examples(inputs, np.tile(seed, (n_rows, 1)), Loss.linear)):
                for block in fed:
                    slopes[rows, output] += (
                        tracer.deltas(block.target) @ plan.matrix(block, self.padded)[:n_inputs].T
                    )
        return slopes

    def jacobian(
        self,
        inputs: np.ndarray,
        directions: np.ndarray,
        out: np.ndarray | None = None,
        places: np.ndarray | None = None,
    ) -> np.ndarray:
        """Derivatives of scores · direction by the weights (or those at `places`), (weights, dense rows)."""
        self._require_dense("The Jacobian is")
        examples = Examples(Inputs.dense(inputs), directions, Loss.linear)
        tracer = Tracer(self.plan, examples, self.padded, batch=len(inputs))
        tracer.visit(0)
        count, start = self.weights.size if places is None else places.size, 0
        out = np.empty((count, len(inputs)), self.dtype) if out is None else out
        for block in self.plan.blocks:
            below = np.ones((block.rows, len(inputs)), self.dtype)  # A bias multiplies 1.
            values = inputs if block.source == self.plan.input else tracer.values(block.source)
            below[: block.source.units] = values.T
            deltas = np.ascontiguousarray(tracer.deltas(block.target).T)
            end = start + block.rows * block.columns
            if places is None:
                np.multiply(below[:, None], deltas, out=out[start:end].reshape(block.rows, block.columns, -1))
            else:
                span = slice(*np.searchsorted(places, [start, end]))
                sources, targets = np.divmod(places[span] - start, block.columns)
                np.multiply(below[sources], deltas[targets], out=out[span])
            start = end
        return out

    def _trace(self, data: Examples | Inputs) -> Iterator[tuple[Tracer, slice]]:
        tracer = Tracer(self.plan, data, self.padded)
        for first in range(0, tracer.inputs.shape[0], tracer.batch):
            yield tracer, tracer.visit(first)
