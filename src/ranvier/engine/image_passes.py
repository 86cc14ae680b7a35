"""What is done to the images of a batch, a group at a time, before and after the passes over its rows.

A convolution's gradient is added up while each image is still in the cache. For that the batch is cut
into *shards*, each with a sum of its own. Threads have no say in that cut, so it changes no result.
"""

from typing import Any, NamedTuple

import numpy as np

from ranvier import limits
from ranvier.engine import convolution
from ranvier.engine.activations import activate, apply_slopes, drop_out
from ranvier.engine.examples import Inputs
from ranvier.engine.host import CACHE_LINE, aligned_zeros
from ranvier.engine.jit import kernel, reads, tuple_of, writes
from ranvier.engine.maps import ACTIVATE_MAPS, CONVOLVE, MAP_OPERATION, PAD, Maps
from ranvier.engine.pointers import Pointer, start_of
from ranvier.engine.pooling import pool, unpool
from ranvier.engine.randomness import draw
from ranvier.engine.rows import clear, pad_row
from ranvier.engine.simd import prefetch
from ranvier.engine.warp import DISTORTION, distort, warp_memory
from ranvier.engine.work import BACKWARD, LEARN, Work

# Images whose maps are kept at once: enough to fill a dense layer's tiles, and few enough for the cache.
GROUP = 8
_MOST_SHARDS = 32

LAYOUT = np.dtype(
    [
        ("height", np.int64),
        ("width", np.int64),
        ("channels", np.int64),
        ("frame_size", np.int64),
        ("warp_size", np.int64),
        ("output", np.int64),  # the place in a frame of the last maps
        ("shard_rows", np.int64),
        ("shard_size", np.int64),
        ("are_bytes", np.int64),
        ("distorted", np.int64),
    ]
)


class ImageWork(NamedTuple):
    layout: Pointer
    distortion: Pointer
    operations: Pointer
    n_operations: int
    pixels: Pointer
    scaling: Pointer  # a centre for each input, then a factor
    sums: Pointer  # of each shard
    warp_memory: Pointer  # this thread's own, as is the next
    frames: Pointer  # one of deltas, then one of values for each image of a group


def memory_type(dtype: np.dtype) -> Any:
    """Of what `allocate` gives."""
    records = reads(LAYOUT), reads(DISTORTION), reads(MAP_OPERATION)
    return tuple_of(*records, reads(np.uint8), reads(dtype), writes(dtype), writes(dtype, 2))


def shard_rows(batch: int) -> int:
    return GROUP * -(-batch // (GROUP * _MOST_SHARDS))


def allocate(maps: Maps, inputs: Inputs, dtype: np.dtype, stage: int, batch: int, threads: int) -> Any:
    """All that the image layers work on in a sweep."""
    assert inputs.pixels
    centres, factors, distortion = inputs.pixels
    (height, width, channels), are_bytes = maps.image_shape, inputs.values.dtype == np.uint8
    warp_size = -(-warp_memory(*maps.image_shape) // CACHE_LINE) * CACHE_LINE
    own = warp_size + (1 + (min(GROUP, batch) if stage >= BACKWARD else 1)) * maps.frame_size
    sums = -(-batch // shard_rows(batch)) * maps.weight_size if stage >= BACKWARD else 0
    limits.require_memory(
        (threads * own + sums) * dtype.itemsize, "The network's maps", "Use smaller images or fewer channels."
    )
    sizes = maps.frame_size, warp_size, maps.output, shard_rows(batch), maps.weight_size
    return (
        np.array([(*maps.image_shape, *sizes, are_bytes, stage == LEARN and any(distortion))], LAYOUT),
        np.array([distortion], DISTORTION) if distortion else np.zeros(1, DISTORTION),
        maps.operations,
        inputs.values if are_bytes else np.empty(0, np.uint8),
        np.tile(np.reshape([centres, factors], (2, channels)), height * width).astype(dtype).ravel(),
        aligned_zeros(sums, dtype),
        aligned_zeros(threads * own, dtype).reshape(threads, own),
    )


@kernel
def unpack(memory: Any, thread: int) -> ImageWork:
    layout, distortion, operations, pixels, scaling, sums, thread_floats = memory
    own = start_of(thread_floats) + thread * thread_floats.shape[1]
    return ImageWork(
        start_of(layout),
        start_of(distortion),
        start_of(operations),
        operations.size,
        start_of(pixels),
        start_of(scaling),
        start_of(sums),
        own,
        own + layout[0].warp_size,
    )


@kernel
def _scale(pixels: Pointer, coming: Pointer, count: int, scaling: Pointer, out: Pointer) -> None:
    for at in range(0, count, CACHE_LINE):
        prefetch(coming + at)
    for at in range(count):
        out[at] = (pixels[at] - scaling[at]) * scaling[count + at]


@kernel
def forward(work: Work, images: ImageWork, rows: Pointer, first: int, count: int, key: int) -> None:
    """Fill the first buffer's places `first` onwards, for at most a group."""
    settings, layout, head = work.settings, images.layout[0], work.operations[0]
    keep, width = settings.stage >= BACKWARD, settings.width
    for place in range(first, first + count):
        frame = images.frames + (1 + (place - first) * keep) * layout.frame_size
        start, coming = rows[place] * width, rows[min(place + 1, first + count - 1)] * width
        if layout.are_bytes:
            _scale(images.pixels + start, images.pixels + coming, width, images.scaling, frame)
        else:
            _scale(work.inputs + start, work.inputs + coming, width, images.scaling, frame)
        # The rows' dropout counts up from 0 in the same stream.
        own_key = draw(key, -2 - place)
        if layout.distorted and draw(own_key, -2) * 2.0**-63 < settings.dropout_share:
            how, memory = images.distortion[0], images.warp_memory
            distort(frame, layout.height, layout.width, layout.channels, how, draw(own_key, -3), memory)

        for index in range(images.n_operations):
            op = images.operations[index]
            source, target, notes = frame + op.source, frame + op.target, frame + op.notes
            if op.kind == PAD:
                for line in range(op.lines):
                    pad_row(source + line * op.line, op.line, target + (op.offsets + line * op.line_stride))
            elif op.kind == CONVOLVE:
                target = images.frames + op.target if op.fleeting else target
                convolution.forward(work, op, source, target, notes)
            elif op.kind == ACTIVATE_MAPS:
                activate(target, notes, op.target_size, op.activation, keep)
                dropout = op.dropout * settings.dropout_share
                if dropout > 0:
                    drop_out(target, notes, op.target_size, dropout, draw(own_key, index))
            else:
                source = images.frames + op.source if op.fleeting else source
                origins, offsets = work.tables + op.origins, work.tables + op.offsets
                pool(
                    source, target, notes, origins, op.pixels, offsets, op.inputs, op.channels, op.kind, keep
                )
        row = work.values + (head.target * settings.batch + place * head.stride)
        pad_row(frame + layout.output, head.units, row)


@kernel
def backward(work: Work, images: ImageWork, first: int, count: int) -> None:
    """Take the group that went forward last back again, and add its gradient to its shard's."""
    layout, head, deltas = images.layout[0], work.operations[0], images.frames
    sums = images.sums + first // layout.shard_rows * layout.shard_size
    if first % layout.shard_rows == 0:
        clear(sums, layout.shard_size)
    for place in range(first, first + count if layout.shard_size else first):
        frame = images.frames + (1 + place - first) * layout.frame_size
        row = work.deltas + (head.target * work.settings.batch + place * head.stride)
        pad_row(row, head.units, deltas + layout.output)
        for index in range(images.n_operations - 1, -1, -1):
            op = images.operations[index]
            below, above, notes = deltas + op.source, deltas + op.target, frame + op.notes
            if op.kind == PAD:
                for line in range(op.lines):
                    pad_row(above + (op.offsets + line * op.line_stride), op.line, below + line * op.line)
            elif op.kind == CONVOLVE:
                convolution.add_gradient(work, op, frame + op.source, above, sums, deltas + op.notes)
                if op.mirror < 0:
                    break
                convolution.backward(work, op, above, below)
            elif op.kind == ACTIVATE_MAPS:
                apply_slopes(above, notes, op.target_size)
            else:
                origins, offsets = work.tables + op.origins, work.tables + op.offsets
                clear(below, op.source_size)
                unpool(
                    below,
                    above,
                    notes,
                    origins,
                    op.pixels,
                    offsets,
                    op.inputs,
                    op.channels,
                    op.kind,
                    op.overlap,
                )


@kernel
def learn(work: Work, images: ImageWork, count: int, part: int, rate: float, decay: float) -> None:
    layout = images.layout[0]
    shards = (count + layout.shard_rows - 1) // layout.shard_rows
    for index in range(images.n_operations):
        op = images.operations[index]
        if op.kind == CONVOLVE:
            convolution.learn(work, op, images.sums, shards, layout.shard_size, count, part, rate, decay)
