"""The forms that images arrive in, and changing their size and channels."""

import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ranvier.data.sources import as_source, is_sparse, unmasked
from ranvier.errors import InputError

# (n, height, width, channels); or, for unequal sizes, an array of n arrays of (height, width, channels).
Images = np.ndarray

_BLOCK_VALUES = 2**18
_LUMA = np.array([0.299, 0.587, 0.114])


def as_images(X: Any) -> np.ndarray:
    """`X` as `Images` of bytes or floats; or, if it is a matrix of flattened images, as that matrix."""
    if is_sparse(X):
        raise InputError("Images cannot be a sparse matrix. Use X.toarray().")
    if isinstance(X, str | bytes | os.PathLike):
        raise InputError(f"X must hold images, not a name such as {X!r}. Read files with read_images.")
    is_list = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1)
    if is_list and not len(X):
        raise InputError("X must hold at least one image.")
    if is_list and _as_array(X[0]).ndim > 1:
        images = [_four_dimensional(_as_pixels(_as_array(image)[None], at))[0] for at, image in enumerate(X)]
        return stacked(images)
    array = _as_array(X)
    return _as_pixels(as_source(array)) if array.ndim <= 2 else _four_dimensional(_as_pixels(array))


def stacked(images: list[np.ndarray]) -> np.ndarray:
    """One array of them all; or, for unequal sizes, an array of arrays."""
    if len({image.shape for image in images}) == 1:
        return np.stack(images)
    return np.fromiter(images, object, len(images))


def _as_array(X: Any) -> np.ndarray:
    if getattr(X, "mode", "F") not in ("I", "F") and hasattr(X, "getbands"):  # Pillow's may index a palette.
        from ranvier.data.images.pictures import pixels_of

        return pixels_of(X)
    try:
        return unmasked(X) if np.ma.isMaskedArray(X) else np.asarray(X)
    except ValueError:
        raise InputError("The rows of an image must all have the same length.") from None


def _as_pixels(array: np.ndarray, first: int = 0) -> np.ndarray:
    if not array.size:
        raise InputError(
            f"Images need at least one pixel, and X at least one image; got shape {array.shape}."
        )
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "biufO":
        raise InputError(f"Pixels must be real numbers, got {array.dtype}. Read files with read_images.")
    if array.dtype.kind in "biu" and array.min() >= 0 and array.max() <= 255:
        return array.astype(np.uint8)
    try:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32, copy=False)
    except ValueError as error:
        raise InputError(f"Pixels must be numbers, but {error}.") from None
    if not (finite := np.isfinite(extremes(array)).all(axis=0)).all():
        raise InputError(
            f"Image {first + finite.argmin() + 1} has a pixel that is NaN, infinity or too large for float32."
        )
    return array


def _four_dimensional(images: np.ndarray) -> np.ndarray:
    if images.ndim not in (3, 4):
        raise InputError(
            f"An image's shape must be (height, width) or (height, width, channels); got {images.shape[1:]}."
        )
    return images if images.ndim == 4 else images[..., None]


def extremes(images: np.ndarray) -> np.ndarray:
    """The lowest value of each image, and the highest."""
    axes = tuple(range(1, images.ndim))
    return np.array([images.min(axis=axes), images.max(axis=axes)], float)


def blocks(images: Images, grown: int = 1) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of images of one size, each small enough to work on as floats, also once `grown` values each."""
    ragged = images.dtype == object
    step = 1 if ragged else max(_BLOCK_VALUES // max(math.prod(images.shape[1:]), grown), 1)
    for first in range(0, len(images), step):
        yield slice(first, first + step), images[first][None] if ragged else images[first : first + step]


def with_channels(images: np.ndarray, channels: int) -> np.ndarray:
    """Colour as grey, or grey as colour."""
    found = images.shape[3]
    if found == channels:
        return images
    if (found, channels) == (3, 1):
        return (images * _LUMA).sum(axis=3, keepdims=True).astype(np.float32)
    if (found, channels) == (1, 3):
        return images.repeat(3, axis=3)
    raise InputError(
        f"The model takes images with {channels} channel(s), but got some of shape {images.shape[1:]}. "
        "Channels come last: (height, width, channels)."
    )


def resized(images: np.ndarray, height: int, width: int) -> np.ndarray:
    """In float32, by bilinear interpolation that averages over all the pixels when it shrinks."""
    from PIL import Image

    images = images.astype(np.float32, copy=False)
    for axis, length in ((2, width), (1, height)):
        if images.shape[axis] != length:  # All the lines along this axis make one tall picture.
            lines = np.moveaxis(images, axis, -1)
            picture = Image.fromarray(np.ascontiguousarray(lines).reshape(-1, lines.shape[-1]))
            picture = picture.resize((length, picture.height), Image.Resampling.BILINEAR)
            images = np.moveaxis(np.asarray(picture).reshape(*lines.shape[:-1], length), -1, axis)
    return images
