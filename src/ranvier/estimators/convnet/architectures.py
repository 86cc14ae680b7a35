"""The named networks, and the size of image that each takes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ranvier.data.images.arrays import Images
from ranvier.engine.maps import Shape
from ranvier.errors import InputError
from ranvier.network.image_layers import Convolution, MaxPool
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture, Layer

NAMES = ("compact", "lenet5", "lenet1989")

_SIDES = {"lenet5": 28, "lenet1989": 16}
# Larger images are shrunk to about this many pixels, unless `image_size` says otherwise.
_MOST_PIXELS = 64 * 64
# An "image" 1 or 3 pixels high, with this many columns and channels, has its channels first.
_SMALLEST_SIDE = 8


def image_shape(architecture: Any, image_size: Any, images: Images) -> Shape:
    """What the network takes. Of images of unequal size, the median size counts."""
    shapes = np.array([image.shape for image in images] if images.dtype == object else [images.shape[1:]])
    if shapes[0, 0] in (1, 3) and shapes[0, 1:].min() >= _SMALLEST_SIDE:
        raise InputError(
            f"Channels must come last, but the images have the shape {tuple(shapes[0].tolist())}. "
            "Use np.moveaxis(X, 1, -1)."
        )
    if image_size is None and isinstance(architecture, str):
        image_size = _SIDES.get(architecture)
    if image_size is None:
        usual = np.median(shapes[:, :2], axis=0)
        image_size = (usual * min(math.sqrt(_MOST_PIXELS / usual.prod()), 1)).round().clip(1)
    height, width = map(int, np.broadcast_to(image_size, 2))
    return height, width, int(shapes[:, 2].max())


def build(architecture: str | Sequence[Layer], shape: Shape, n_outputs: int) -> Architecture:
    """The layers that are named or listed, and then the output layer unless a list ends with it."""
    layers = list(_named(architecture, shape) if isinstance(architecture, str) else architecture)
    if layers[-1:] != [Dense(n_outputs)]:
        layers.append(Dense(n_outputs))
    return Architecture(math.prod(shape), tuple(layers), image_shape=shape)


def _named(name: str, shape: Shape) -> list[Layer]:
    if name == "lenet1989":
        strided = Convolution(12, 5, stride=2, padding=2, activation="relu")
        return [strided, strided, Dense(30, "relu")]
    if name == "lenet5":
        return [
            Convolution(6, 5, padding=2, activation="relu"),
            MaxPool(),
            Convolution(16, 5, activation="relu"),
            MaxPool(),
            Dense(120, "relu"),
            Dense(84, "relu"),
        ]
    return _compact(*shape[:2])


def _compact(height: int, width: int) -> list[Layer]:
    """Four convolutions. The first shrinks a large image, and the others are padded on a small one."""
    side = min(height, width)
    layers: list[Layer] = []

    def add(layer: Convolution | MaxPool) -> None:
        nonlocal side
        layers.append(layer)
        side = layer.window.places(side)

    if side >= 24:
        add(Convolution(32, 5, stride=1 if side <= 40 else 2, padding=2, activation="relu"))
    else:
        add(Convolution(32, 3, padding=1, activation="relu"))
    if side >= 14:
        add(MaxPool())
    add(Convolution(32, 3, padding=int(side < 12), activation="relu"))
    add(Convolution(64, 3, padding=int(side < 10), activation="relu"))
    if side >= 4:
        add(MaxPool())
    add(Convolution(64, 3, padding=int(side < 5), activation="relu"))
    return [*layers, Dense(128, "relu", dropout=0.1)]
