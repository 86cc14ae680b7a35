"""A network as data: the operations, and where their numbers lie in the engine's memory."""

from typing import NamedTuple

import numpy as np

from ranvier.engine.codes import Activation
from ranvier.engine.host import CACHE_LINE, lanes

DENSE, ACTIVATE = 0, 1
# The offset of the input buffer, which lies apart because sparse rows do without it.
INPUT = -1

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
        ("has_bias", np.int64),  # without one, the product is added to what the target holds
        ("mirror", np.int64),  # the transposed weights, which carry the error back
        ("activation", np.int64),
        ("dropout", np.float64),
    ]
)


class Buffer(NamedTuple):
    """One row of values for each example in a batch."""

    offset: int
    stride: int
    units: int


class Block(NamedTuple):
    """The weights of one product: a row for each unit of `source`, then any bias row."""

    source: Buffer
    target: Buffer
    rows: int
    offset: int
    mirror: int


class Plan:
    """Operations in running order, for one float type. Build it up, then call `finish`."""

    def __init__(self, n_inputs: int, dtype: np.dtype) -> None:
        self.dtype = dtype
        self.lanes = lanes(dtype)
        self.blocks: list[Block] = []
        self.buffers: list[Buffer] = []
        self.row_size = self.weight_size = self.mirror_size = 0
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
            self._operations.append((ACTIVATE, *target, *target, 0, 0, 0, activation, dropout))

    def finish(self) -> "Plan":
        self.operations = np.array(self._operations, OPERATION)
        self.output = self.buffers[-1]
        self.widest = max(buffer.stride for buffer in self.buffers)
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

    def _add_product(self, source: Buffer, target: Buffer, has_bias: bool) -> None:
        block = Block(source, target, source.units + has_bias, self.weight_size, self.mirror_size)
        self.blocks.append(block)
        self._operations.append((DENSE, *source, *target, block.offset, has_bias, block.mirror, 0, 0))
        self.weight_size += block.rows * target.stride
        if source != self.input:
            self.mirror_size += self._padded(target.units) * source.stride

    def matrix(self, block: Block, padded: np.ndarray) -> np.ndarray:
        """A view of one block's weights without their padding."""
        stride = block.target.stride
        rows = padded[block.offset : block.offset + block.rows * stride].reshape(block.rows, stride)
        return rows[:, : block.target.units]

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
            if block.source != self.input:
                _, stride, inputs = block.source
                rows = mirror[block.mirror : block.mirror + block.target.units * stride].reshape(-1, stride)
                rows[:, :inputs] = self.matrix(block, padded)[:inputs].T
