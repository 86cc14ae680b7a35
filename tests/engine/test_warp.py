"""Distortion and deskewing against SciPy, and against the moments of what they give."""

import numpy as np
import pytest
from scipy import ndimage

from ranvier.engine.warp import Distortion, deskewed, distorted

ROWS, COLUMNS = np.mgrid[-10:11, -15:16]


def copies(image, **how):
    return distorted(
        np.repeat(np.atleast_3d(image)[None], 200, 0), Distortion(**how), np.random.default_rng(0)
    )


def places_shown(**how):
    """Where in the original each of the middle pixels came from: (copies, 9, 9, down and across)."""
    return copies(np.dstack([ROWS, COLUMNS]), **how)[:, 6:15, 11:20]


def test_shifts_alone_move_whole_pixels_and_bring_in_zeros():
    image = np.random.default_rng(0).random((10, 20, 3))
    moves = [
        ndimage.shift(image, (down, across, 0), order=0) for down in (-1, 0, 1) for across in range(-2, 3)
    ]
    differences = abs(copies(image, shift=0.1)[:, None] - moves).max(axis=(2, 3, 4))
    assert differences.min(axis=1).max() < 1e-5
    assert len(set(differences.argmin(axis=1))) == len(moves)


def test_flips_mirror_about_half():
    image = np.random.default_rng(0).random((4, 7, 1))
    same, mirrored = (
        abs(copies(image, flip=True) - side).max(axis=(1, 2, 3)) < 1e-5 for side in (image, image[:, ::-1])
    )
    assert (same ^ mirrored).all()
    assert 80 < mirrored.sum() < 120


def test_a_rotation_is_scipys():
    shown = places_shown(rotation=30)[:, 4, 5]
    angles = np.degrees(np.arctan2(*shown.T))
    assert -30 <= angles.min() < -28 < 28 < angles.max() <= 30
    image = np.random.default_rng(0).random(ROWS.shape)
    for found, angle in zip(copies(image, rotation=30)[:5], angles, strict=False):
        expected = ndimage.rotate(image, float(angle), reshape=False, order=1, mode="grid-constant")
        np.testing.assert_allclose(found[..., 0], expected, atol=1e-4)


def test_scaling_and_elastic_distortion_keep_to_their_sizes():
    factors = places_shown(scale=0.2)[:, 5, 5]
    np.testing.assert_allclose([factors.min(axis=0), factors.max(axis=0)], [[0.8] * 2, [1.2] * 2], atol=0.01)
    moves = (places_shown(elastic=0.1) - places_shown()) / ROWS.shape
    assert 0.09 < abs(moves).max() <= 0.1
    assert 0.01 < abs(np.diff(moves, axis=2)).max() < 0.03  # neighbours move nearly alike


@pytest.mark.parametrize("slant", [-0.5, 0.3])
def test_deskewing_sets_a_stroke_upright_in_the_middle(slant):
    def stroke(rows, columns, slant):
        return np.exp(-((columns - slant * rows) ** 2) / 8 - rows**2 / 16)[None, :, :, None]

    np.testing.assert_allclose(
        deskewed(stroke(ROWS - 1, COLUMNS + 3, slant)), stroke(ROWS, COLUMNS, 0), atol=0.04
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 1), (3, 3)])
def test_tiny_and_blank_images_come_through(shape):
    image = np.ones((1, *shape, 1))
    np.testing.assert_allclose(deskewed(np.vstack([image, 0 * image])), [image[0], 0 * image[0]], atol=1e-6)
    assert copies(image[0], shift=0.5, rotation=180, scale=0.5, elastic=0.5).max() <= 1 + 1e-6
