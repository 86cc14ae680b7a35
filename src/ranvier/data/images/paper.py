"""Grey images of ink on plain paper, and making others look like the ones that a model was trained on.

In here an image is (height, width) *ink*: 0 for the paper, and 1 for the strongest ink in training.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ranvier.data.images.arrays import extremes, resized
from ranvier.errors import InputError

# Shares of the full contrast.
_LIKE_PAPER = 0.15
_LIKE_INK = 0.3
_FULL_INK = 0.75
# Of the images in training, this share may have a border that is not paper.
_STRAYS = 0.002
# Figures are alike if nine in ten differ by less than a pixel and this share of the image's side.
_ALIKE = 0.1
# A blot with less than this share of the largest one's area is dirt.
_SPECK = 0.03
# Lines are widened to this share of the usual width.
_THINNEST = 0.6
_FIGURES_MEASURED = 200


def borders(images: np.ndarray) -> np.ndarray:
    """The outermost pixels of each of (n, height, width) images."""
    return np.hstack([images[:, 0], images[:, -1], images[:, 1:-1, 0], images[:, 1:-1, -1]])


def _box(inked: np.ndarray) -> tuple[slice, slice]:
    rows, columns = (np.flatnonzero(inked.any(axis=axis)) for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


class _Figure(NamedTuple):
    """What the ink of one image is like, in pixels."""

    box: tuple[slice, slice]
    extent: int
    stroke: float

    @classmethod
    def of(cls, inked: np.ndarray) -> "_Figure":
        box, area = _box(inked), np.count_nonzero(inked)
        joins = np.count_nonzero(inked[1:] & inked[:-1]) + np.count_nonzero(inked[:, 1:] & inked[:, :-1])
        # A line's width is twice its area over its outline.
        return cls(box, max(inked[box].shape), area / (2 * area - joins))


def _middle(ink: np.ndarray, by_mass: bool) -> np.ndarray:
    if by_mass:
        return np.array(
            [np.average(np.arange(ink.shape[axis]), weights=ink.sum(1 - axis)) for axis in (0, 1)]
        )
    return np.array([(side.start + side.stop - 1) / 2 for side in _box(ink > _LIKE_INK)])


@dataclass(frozen=True)
class Framing:
    """How the figure lay in every training image. Lengths are shares of the image's longer side."""

    extent: float  # the longer side of the box around it
    stroke: float  # the width of its lines
    row: float  # of its middle
    column: float
    by_mass: bool  # whether that is the middle of its ink, or of its box

    def __post_init__(self) -> None:
        if not 0 < self.stroke <= self.extent <= 1 or not (0 <= self.row <= 1 and 0 <= self.column <= 1):
            raise InputError("A figure's size and place must lie within its image.")

    @classmethod
    def fit(cls, inks: np.ndarray) -> "Framing | None":
        """None unless the figures are all alike in size, place and strength, as MNIST's are."""
        side, inks = max(inks.shape[1:]), inks[:_FIGURES_MEASURED].clip(0, 1)
        if len(strong := inks[inks.max(axis=(1, 2)) > _FULL_INK]) < 0.95 * len(inks):
            return None

        def spread(lengths: np.ndarray) -> float:
            return np.ptp(np.quantile(lengths, [0.05, 0.95], axis=0), axis=0).max()

        figures = [_Figure.of(ink > _LIKE_INK) for ink in strong]
        extents, strokes = np.array([figure[1:] for figure in figures]).T
        middles = {by_mass: np.array([_middle(ink, by_mass) for ink in strong]) for by_mass in (False, True)}
        by_mass = min(middles, key=lambda by_mass: spread(middles[by_mass]))
        if max(spread(extents), spread(middles[by_mass])) > 1 + _ALIKE * side:
            return None
        extent, stroke, row, column = np.median([extents, strokes, *middles[by_mass].T], axis=1) / side
        return cls(float(extent), float(stroke), float(row), float(column), by_mass)

    def apply(self, ink: np.ndarray, height: int, width: int) -> np.ndarray:
        """Cut the figure out of a scan of any size, and lay it in a new image as in training."""
        from scipy import ndimage

        side, page = max(height, width), np.zeros((height, width), np.float32)
        if (strongest := ink.max()) <= _LIKE_PAPER:
            return page
        # The paper's grain would otherwise become faint ink.
        grain = min(3 * np.median(abs(borders(ink[None]))), _LIKE_INK * strongest)
        ink = ((ink - grain) / (strongest - grain)).clip(0, 1)
        blots, _ = ndimage.label(ink > _LIKE_INK, np.ones((3, 3)))
        areas = np.bincount(blots.ravel())
        areas[0] = 0
        figure = _Figure.of((areas >= _SPECK * areas.max())[blots])
        ink, wanted = ink[figure.box], figure.extent * self.stroke / self.extent
        if (reach := round((_THINNEST * wanted - figure.stroke) / 2)) > 0:
            ink = ndimage.maximum_filter(np.pad(ink, reach), 2 * reach + 1)  # A fine pen would fade away.

        size = np.round(np.array(ink.shape) * self.extent * side / max(ink.shape)).clip(1, page.shape)
        ink = resized(ink[None, :, :, None], *size.astype(int).tolist())[0, :, :, 0]
        ink = ink / ink.max()
        corner = np.array([self.row, self.column]) * side - _middle(ink, self.by_mass)
        top, left = corner.round().clip(0, page.shape - size).astype(int)
        page[top : top + len(ink), left : left + ink.shape[1]] = ink
        return page


@dataclass(frozen=True)
class Paper:
    """The plain background of the training images, and the value furthest from it."""

    level: float
    ink: float
    framing: Framing | None = None

    def __post_init__(self) -> None:
        if not (abs(self.ink - self.level) > 1e-30 and abs(self.ink) + abs(self.level) < 1e38):
            raise InputError("Paper and ink must be two different finite values.")

    @classmethod
    def fit(cls, images: np.ndarray, framed: bool) -> "Paper | None":
        """None unless (n, height, width) images have one plain background, at one end of their range."""
        low, high, levels = float(images.min()), float(images.max()), np.median(borders(images), axis=1)
        level = float(np.median(levels))
        ink = high if level - low < high - level else low
        if min(images.shape[1:]) < 5 or high - low < 1e-29 or abs(low) + abs(high) > 1e37:
            return None
        paper = cls(level, ink)
        is_plain = np.mean(abs(borders(images) - level) < _LIKE_PAPER * (high - low)) > 0.6
        if not is_plain or abs(ink - level) < _FULL_INK * (high - low):
            return None
        if paper.is_reversed(images).mean() > _STRAYS:
            return None
        return cls(level, ink, Framing.fit((images - level) / (ink - level)) if framed else None)

    def is_reversed(self, images: np.ndarray) -> np.ndarray:
        """For each image, whether most of its border is nearer its inkiest value than its barest one."""
        low, high = extremes(images)
        edges, middle = borders(images), ((low + high) / 2).astype(np.float32)[:, None]
        inked = edges > middle if self.ink > self.level else edges < middle
        has_figure = high - low > _LIKE_PAPER * abs(self.ink - self.level)
        return has_figure & (2 * np.count_nonzero(inked, axis=1) > edges.shape[1])

    def adopt(self, image: np.ndarray, height: int, width: int, is_foreign: bool) -> np.ndarray:
        """An image on this paper, in this ink. One of a foreign size is also framed, or else padded."""
        ink = (image.astype(np.float32) - self.level) / (self.ink - self.level)
        if self.is_reversed(image[None])[0]:
            ink = 1 - ink
        tint = np.median(borders(ink[None]))
        ink = ((ink - tint) / max(1 - tint, 1 - _FULL_INK)).clip(0)
        if self.framing and _LIKE_PAPER < ink.max() < _FULL_INK:
            ink /= ink.max()
        if is_foreign and self.framing:
            ink = self.framing.apply(ink, height, width)
        elif is_foreign:
            scale = min(height / ink.shape[0], width / ink.shape[1])
            rows, columns = (max(round(length * scale), 1) for length in ink.shape)
            margins = [(spare // 2, spare - spare // 2) for spare in (height - rows, width - columns)]
            ink = np.pad(resized(ink[None, :, :, None], rows, columns)[0, :, :, 0], margins)
        return self.level + ink * (self.ink - self.level)
