"""A network as data: the operations, and where their numbers lie in the engine's memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ranvier.engine.codes import EMBEDDING_WIDTH, Activation, Basis
from ranvier.engine.host import CACHE_LINE, lanes

DENSE, ACTIVATE, SELECT, EMBED, SCALE = range(5)
# The offset of the input buffer, which lies apart because sparse rows do without it.
INPUT = -1
# Rows of weights for one unit of an embedding: its frequency, its phase, and its part in each output.
UNIT_ROWS = 2 + EMBEDDING_WIDTH

OPERATION = np.dtype(
    [
        ("kind", np.int64),
        # A buffer of n rows starts at n * its offset, so one plan serves every batch size.
        ("source", np.int64),
        ("source_stride", np.int64),
        ("inputs", np.int64),
        ("target", np.int64),
        ("stride", np.int64),
        ("units", np.int64),
        ("weights", np.int64),
        ("weight_stride", np.int64),
        ("has_bias", np.int64),  # without one, the product is added to what the target holds
        ("mirror", np.int64),  # the transposed weights, which carry the error back
        ("activation", np.int64),
        ("dropout", np.float64),
        ("table", np.int64),  # where its whole numbers start in the plan's tables
        ("selected", np.int64),
        ("embedded", np.int64),
        ("basis_units", np.int64),
    ]
)
_FIELDS = OPERATION.names or ()


class Buffer(NamedTuple):
    """One row of values for each example in a batch."""

    offset: int
    stride: int
    units: int


class Block(NamedTuple):
    """The weights of one operation. A product's have a row for each unit of `source`, then any bias row."""

    source: Buffer
    target: Buffer
    rows: int
    columns: int
    stride: int
    offset: int
    mirror: int | None


class Plan:
    """Operations in running order, for one float type. Build it up, then call `finish`."""

    def __init__(self, n_inputs: int, dtype: np.dtype) -> None:
        self.dtype = dtype
        self.lanes = lanes(dtype)
        self.blocks: list[Block] = []
        self.buffers: list[Buffer] = []
        self.row_size = self.weight_size = self.mirror_size = 0
        self.tables = np.empty(0, np.int32)
        self._operations: list[tuple[float, ...]] = []
        self.input = Buffer(INPUT, self._stride(n_inputs), n_inputs)

    def dense(self, source: Buffer, units: int) -> Buffer:
        """A new buffer holding source @ weights + bias."""
        target = self._new_buffer(units)
        self._add_product(source, target, has_bias=True)
        return target

    def add_inputs(self, target: Buffer) -> None:
        """Add the network's inputs, through weights of their own, to `target`."""
        self._add_product(self.input, target, has_bias=False)

    def activate(self, target: Buffer, activation: Activation, dropout: float) -> None:
        if activation is not Activation.identity or dropout:
            self._add(ACTIVATE, target, target, activation=activation, dropout=dropout)

    def select(self, columns: Sequence[int], projection: Buffer | None, units: int) -> Buffer:
        """A new buffer that starts with some of the inputs, squashed, and ends with `projection`."""
        target, places = self._new_buffer(units), np.full(self.input.units, -1)
        places[list(columns)] = np.arange(len(columns))
        details = {"table": self.tables.size, "selected": len(columns)}
        self._add_with_weights(SELECT, projection or self.input, target, (2, len(columns)), **details)
        self.tables = np.concatenate([self.tables, columns, places], dtype=np.int32)
        return target

    def embed(self, target: Buffer, selected: int, embedded: int, units: int, basis: Basis) -> None:
        """Put learned functions of the first `embedded` values after the `selected` ones."""
        details = {"selected": selected, "embedded": embedded, "basis_units": units, "activation": basis}
        self._add_with_weights(EMBED, target, target, (units * UNIT_ROWS, embedded), **details)

    def scale(self, source: Buffer) -> Buffer:
        """A new buffer holding each value times a weight of its own."""
        target = self._new_buffer(source.units)
        self._add_with_weights(SCALE, source, target, (1, source.units))
        return target

    def finish(self) -> "Plan":
        self.operations = np.array(self._operations, OPERATION)
        self.output = self.buffers[-1]
        self.widest = max(buffer.stride for buffer in self.buffers)
        self.starts_with_product = self._operations[0][0] == DENSE
        return self

    def _new_buffer(self, units: int) -> Buffer:
        buffer = Buffer(self.row_size, self._stride(units), units)
        self.buffers.append(buffer)
        self.row_size += buffer.stride
        return buffer

    def _stride(self, units: int) -> int:
        stride, line = self._padded(units), CACHE_LINE // self.dtype.itemsize
        # Rows a large power of two apart would all fall in the same few cache sets.
        return stride if stride % (16 * line) else stride + line

    def _padded(self, units: int) -> int:
        return -(-units // self.lanes) * self.lanes

    def _add(self, kind: int, source: Buffer, target: Buffer, **details: float) -> None:
        placed = kind, *source, *target
        self._operations.append((*placed, *(details.get(name, 0) for name in _FIELDS[len(placed) :])))

    def _add_with_weights(
        self, kind: int, source: Buffer, target: Buffer, shape: tuple[int, int], **details: int
    ) -> None:
        stride = self._stride(shape[1])
        self.blocks.append(Block(source, target, *shape, stride, self.weight_size, details.get("mirror")))
        self._add(kind, source, target, weights=self.weight_size, weight_stride=stride, **details)
        self.weight_size += shape[0] * stride

    def _add_product(self, source: Buffer, target: Buffer, has_bias: bool) -> None:
        details: dict[str, int] = {"has_bias": has_bias}
        if source != self.input:
            details["mirror"] = self.mirror_size
            self.mirror_size += self._padded(target.units) * source.stride
        self._add_with_weights(DENSE, source, target, (source.units + has_bias, target.units), **details)

    def matrix(self, block: Block, padded: np.ndarray) -> np.ndarray:
        """A view of one block's weights without their padding."""
        rows = padded[block.offset : block.offset + block.rows * block.stride]
        return rows.reshape(block.rows, block.stride)[:, : block.columns]

    def pad(self, flat: np.ndarray, padded: np.ndarray) -> None:
        """Lay a flat vector, block after block and row after row, into the engine's layout."""
        start = 0
        for block in self.blocks:
            matrix = self.matrix(block, padded)
            matrix[:] = flat[start : start + matrix.size].reshape(matrix.shape)
            start += matrix.size

    def flatten(self, padded: np.ndarray) -> np.ndarray:
        return np.concatenate([self.matrix(block, padded) for block in self.blocks], axis=None)

    def reflect(self, padded: np.ndarray, mirror: np.ndarray) -> None:
        """Fill `mirror` with the transposed weights; training then keeps it current."""
        for block in self.blocks:
            if block.mirror is not None:
                _, stride, inputs = block.source
                rows = mirror[block.mirror : block.mirror + block.columns * stride].reshape(-1, stride)
                rows[:, :inputs] = self.matrix(block, padded)[:inputs].T
