"""Picture files as arrays of bytes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ranvier import limits
from ranvier.data.images.arrays import stacked
from ranvier.errors import InputError

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
_NEARLY_WHITE = 200


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            pixels = picture.width * picture.height
            limits.require_at_most(pixels, limits.MAX_IMAGE_PIXELS, "pixels in an image", "Shrink it.")
            yield picture
    except Image.UnidentifiedImageError:
        raise InputError(f"The image {path} is broken: it is no PNG, JPEG, TIFF or BMP file.") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(f"The image {path} cannot be read: {reason}.") from error


def _opaque(picture: Image.Image) -> Image.Image:
    """On white, unless what shows is white too."""
    picture = picture.convert("RGBA")
    grey, opacity = np.asarray(picture.convert("LA"), float).reshape(-1, 2).T
    is_white = (grey * opacity).sum() > _NEARLY_WHITE * opacity.sum()
    return Image.alpha_composite(Image.new("RGBA", picture.size, "black" if is_white else "white"), picture)


def pixels_of(stored: Image.Image, max_side: int | None = None) -> np.ndarray:
    """Upright and opaque, as (height, width) if it is grey and otherwise (height, width, 3)."""
    picture = ImageOps.exif_transpose(stored)
    if picture.mode in ("I", "F"):
        raise InputError("its pixels have 32 bits, and so no known range. Give it as an array")
    if picture.mode.startswith("I;16"):  # Pillow's own conversion cuts these off at 255.
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    picture = (_opaque(picture) if picture.has_transparency_data else picture).convert("RGB")
    if max_side:
        picture.thumbnail((max_side, max_side))
    pixels = np.array(picture)
    return pixels[:, :, 0].copy() if (pixels == pixels[:, :, :1]).all() else pixels


def _read(path: Path, max_side: int | None) -> np.ndarray:
    with _opened(path) as stored:
        return pixels_of(stored, max_side)


def read_pictures(paths: Sequence[Path], max_side: int | None) -> np.ndarray:
    """(n, h, w) if all are grey, or else (n, h, w, 3). Of unequal sizes, an array of n arrays."""
    size = 0
    for path in paths:
        with _opened(path) as picture:
            size += min(picture.width * picture.height, (max_side or limits.MAX_IMAGE_PIXELS) ** 2)
    limits.require_memory(6 * size, f"Reading {len(paths):,} images", "Set max_side, to shrink them.")
    images = [_read(path, max_side) for path in paths]
    if any(image.ndim == 3 for image in images):
        images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    return stacked(images)
