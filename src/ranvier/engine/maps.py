"""The image layers of a network as data. They come first, and hand one row to the rest of the plan.

An image is taken through all of them at once, in a *frame* of memory that stays in the cache. Maps lie
row by row with a pixel's channels together and unpadded, so a pixel's last vector spills into the next
pixel. Kernels write pixels in rising order, which mends that, and each map has a spare vector after it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ranvier.engine.codes import Activation
from ranvier.engine.plan import Buffer, Plan

PAD, CONVOLVE, MAX_POOL, AVERAGE_POOL, ACTIVATE_MAPS = range(5)

MAP_OPERATION = np.dtype(
    [
        ("kind", np.int64),
        ("source", np.int64),  # places in a frame
        ("target", np.int64),
        ("notes", np.int64),  # an activation's slopes, a pooling's winners, or the weights of a run
        ("source_size", np.int64),
        ("target_size", np.int64),
        ("fleeting", np.int64),  # the maps between a convolution and a pooling are not kept
        ("channels", np.int64),  # of the target
        ("pixels", np.int64),
        ("origins", np.int64),  # in the plan's tables: where each target pixel's window starts
        ("inputs", np.int64),
        ("offsets", np.int64),  # and how far from there each of its `inputs` lies
        ("lines", np.int64),  # rows of a window, or of the maps to pad
        ("line", np.int64),  # numbers in each
        ("line_stride", np.int64),
        ("overlap", np.int64),
        ("weights", np.int64),
        ("stride", np.int64),
        ("mirror", np.int64),  # -1 where no weights lie below
        ("mirror_stride", np.int64),
        ("runs", np.int64),  # of pixels that a convolution works out together; mostly one pixel each
        ("run_channels", np.int64),
        ("run_origins", np.int64),
        ("run_inputs", np.int64),
        ("run_offsets", np.int64),
        ("run_stride", np.int64),
        ("copies", np.int64),  # of weights, for runs of several pixels
        ("pairs", np.int64),  # in the tables: for each copy, the weight's place and its own
        ("activation", np.int64),
        ("dropout", np.float64),
    ]
)
# The largest of their values is their value of the largest.
_RISING = (Activation.logistic, Activation.tanh, Activation.relu, Activation.selu)
_COST_OF_A_COPY = 3  # of one weight, in multiply-adds of a vector

Shape = tuple[int, int, int]  # height, width, channels


class Window(NamedTuple):
    """A square that slides over maps."""

    size: int
    stride: int
    padding: int = 0

    def places(self, length: int) -> int:
        """How many times it fits along one side."""
        return (length + 2 * self.padding - self.size) // self.stride + 1


class Maps:
    """Builds the operations on one image, each on the result of the last. Then call `finish`."""

    def __init__(self, plan: Plan, shape: Shape) -> None:
        self._plan = plan
        self._operations: list[dict[str, float]] = []
        self.image_shape = self._shape = shape
        self.frame_size = self.cost = 0
        self._top = self._reserve(shape)

    def convolve(self, channels: int, window: Window) -> None:
        if window.padding:
            self._pad(window.padding)
        _, width, below = self._shape
        line = window.size * below
        offsets = np.add.outer(np.arange(window.size) * width * below, np.arange(line))
        block = self._plan.add_filters(offsets.size, channels, mirrored=bool(self._plan.blocks))
        details = {"weights": block.offset, "stride": block.stride, "lines": window.size, "line": line}
        details |= {"mirror": -1 if block.mirror is None else block.mirror, "line_stride": width * below}
        self._slide(CONVOLVE, window, offsets, channels, mirror_stride=block.source.stride, **details)
        self._join_pixels(self._operations[-1], offsets, window.stride * below)

    def _join_pixels(self, op: dict[str, Any], offsets: np.ndarray, step: int) -> None:
        """Where few channels leave lanes idle, work out a run of neighbouring pixels in one vector.

        That is a convolution too: with a wider window, and a shifted copy of the weights for each pixel.
        """
        lanes, (_, width, channels) = self._plan.lanes, self._shape
        run = max(n for n in range(1, max(lanes // channels, 1) + 1) if width % n == 0)
        shifted = np.add.outer(np.arange(run) * step, offsets.ravel())
        wide, rows = np.unique(shifted, return_inverse=True)
        pixels, copies = op["pixels"], run * (offsets.size + 1) * channels
        if pixels // run * wide.size + _COST_OF_A_COPY * copies >= pixels * offsets.size:
            op |= {f"run_{name}": op[name] for name in ("origins", "offsets", "inputs", "channels", "stride")}
            op["runs"] = pixels
            return
        rows = np.column_stack([rows.reshape(run, -1), np.full(run, wide.size)])  # then the biases
        places = rows[:, :, None] * lanes + np.arange(run * channels).reshape(run, 1, channels)
        weights = np.add.outer(np.arange(offsets.size + 1) * op["stride"], np.arange(channels))
        pairs = np.stack(np.broadcast_arrays(weights, places), axis=-1)
        add = self._plan.add_table
        op |= {"run_origins": add(self._plan.tables[op["origins"] :][:pixels:run]), "run_offsets": add(wide)}
        op |= {
            "runs": pixels // run,
            "run_inputs": wide.size,
            "run_channels": run * channels,
            "run_stride": lanes,
        }
        op |= {"copies": copies, "pairs": add(pairs), "notes": self._reserve((wide.size + 1, lanes, 1))}

    def pool(self, kind: int, window: Window) -> None:
        operations, (_, width, channels) = self._operations, self._shape
        last = operations[-1] if operations else {}
        # Activating after the pooling is the same, on a fraction of the values.
        swap = kind == MAX_POOL and last.get("activation") in _RISING and not last["dropout"]
        if swap:
            operations.pop()
        fleeting = bool(operations) and operations[-1]["kind"] == CONVOLVE
        if fleeting:
            operations[-1]["fleeting"] = True
        offsets = np.add.outer(np.arange(window.size) * width, np.arange(window.size)) * channels
        self._slide(kind, window, offsets, channels, fleeting=fleeting, overlap=window.stride < window.size)
        operations[-1]["notes"] = self._reserve(self._shape)
        if swap:
            self.activate(Activation(int(last["activation"])), 0)

    def activate(self, activation: Activation, dropout: float) -> None:
        if activation is not Activation.identity or dropout:
            details = {"notes": self._reserve(self._shape), "activation": activation, "dropout": dropout}
            self._add(ACTIVATE_MAPS, self._top, self._shape, **details)

    def finish(self) -> Buffer:
        """The buffer that holds the last maps, as one row for each image."""
        names = MAP_OPERATION.names or ()
        records = [tuple(operation.get(name, 0) for name in names) for operation in self._operations]
        self.operations = np.array(records, MAP_OPERATION)
        self.output, self.weight_size = self._top, self._plan.weight_size
        return self._plan.take_maps(self, math.prod(self._shape))

    def _pad(self, margin: int) -> None:
        """Nothing writes to the margin, so it keeps the zeros that it starts with."""
        height, width, channels = self._shape
        shape = height + 2 * margin, width + 2 * margin, channels
        line_stride = shape[1] * channels
        details = {"lines": height, "line": width * channels, "line_stride": line_stride}
        self._add(PAD, self._reserve(shape), shape, offsets=margin * (line_stride + channels), **details)

    def _slide(self, kind: int, window: Window, offsets: np.ndarray, channels: int, **details: int) -> None:
        height, width, below = self._shape
        rows, columns = (np.arange(0, side - window.size + 1, window.stride) for side in (height, width))
        origins = np.add.outer(rows * width, columns) * below
        details |= {"origins": self._plan.add_table(origins), "offsets": self._plan.add_table(offsets)}
        shape = rows.size, columns.size, channels
        self._add(kind, self._reserve(shape), shape, pixels=origins.size, inputs=offsets.size, **details)
        self.cost += origins.size * offsets.size * self._plan.padded(channels)

    def _add(self, kind: int, target: int, shape: Shape, **details: float) -> None:
        places = {"kind": kind, "source": self._top, "target": target, "channels": shape[2]}
        sizes = {"source_size": math.prod(self._shape), "target_size": math.prod(shape)}
        self._operations.append({**places, **sizes, **details})
        self._top, self._shape = target, shape

    def _reserve(self, shape: Shape) -> int:
        start = self.frame_size
        self.frame_size += self._plan.padded(math.prod(shape)) + self._plan.lanes
        return start
