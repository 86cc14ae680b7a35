"""The `augment` parameter, and what "auto" chooses."""

from numbers import Real
from typing import Any

import numpy as np

from ranvier.data.images.encoder import ImageEncoder
from ranvier.engine.warp import Distortion, distorted
from ranvier.estimators import checks
from ranvier.solvers.blas import serial_blas

PRESETS = {
    "shifts": Distortion(shift=0.05),
    "photos": Distortion(shift=0.125, flip=True),
    "handwriting": Distortion(shift=0.08, rotation=15, scale=0.15, elastic=0.09),
}
_LARGEST = Distortion(shift=0.5, rotation=180, scale=0.5, elastic=0.5, flip=True)._asdict()

AUGMENT = (
    checks.one_of(["auto", *PRESETS])
    | checks.FLAG
    | checks.NONE
    | checks.Allowed(
        "a dict with any of shift, scale and elastic (0 to 0.5), rotation (0 to 180) and flip (a Boolean)",
        lambda value: (
            isinstance(value, dict)
            and all(
                isinstance(size, Real | np.bool_) and 0 <= float(size) <= _LARGEST.get(name, -1)
                for name, size in value.items()
            )
        ),
    )
)

# Handwriting and line drawings cover less of their paper than this.
_THIN_INK = 0.25
_PROBED_IMAGES = 600
_PROBED_VALUES = 3_000_000
_COPIES = 4
# Distortions that suit the images still cost the nearest neighbour up to this share of them.
_HARMLESS = 0.1


def choose_distortion(
    augment: Any, encoder: ImageEncoder, images: np.ndarray, codes: np.ndarray
) -> Distortion:
    """For prepared `images`, with their class numbers or their rows of labels."""
    if not augment:
        return Distortion()
    if isinstance(augment, dict):
        return Distortion(**augment)
    if augment in PRESETS:
        return PRESETS[augment]

    random = np.random.default_rng(0)
    rows = random.permutation(len(images))[: min(_PROBED_IMAGES, _PROBED_VALUES // encoder.n_inputs + 2)]
    centred, codes = images[rows] - encoder.scaling.centre, codes[rows]
    candidates = [PRESETS["shifts"]]
    if (paper := encoder.paper) and np.mean(centred / (paper.ink - paper.level) > 0.3) < _THIN_INK:
        candidates.insert(0, PRESETS["handwriting"])
    scaled = (centred * encoder.scaling.factor).astype(np.float32)
    return next((each for each in candidates if _keeps_classes(each, scaled, codes, random)), Distortion())


def _keeps_classes(
    how: Distortion, images: np.ndarray, codes: np.ndarray, random: np.random.Generator
) -> bool:
    """False where distorted copies lead the nearest neighbour astray, as when the class is an angle."""
    flat = images.reshape(len(images), -1)

    def distances(others: np.ndarray) -> np.ndarray:
        others = others.reshape(flat.shape)
        with serial_blas():
            squares = (others**2).sum(axis=1) - 2 * flat @ others.T  # less each row's own constant
        np.fill_diagonal(squares, np.inf)
        return squares

    plain = distances(images)
    copied = np.min([distances(distorted(images, how, random)) for _ in range(_COPIES)], axis=0)
    before, after = ((codes[found.argmin(axis=1)] != codes).any(axis=1) for found in (plain, copied))
    spoiled, mended = np.sum(after & ~before), np.sum(before & ~after)
    return spoiled - mended <= 2 * np.sqrt(spoiled + mended) + _HARMLESS * len(images)
