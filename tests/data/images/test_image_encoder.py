"""Bringing images of any size, scale and polarity to what a network takes."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from ranvier import DataWarning, InputError
from ranvier.data.images.arrays import as_images
from ranvier.data.images.encoder import ImageEncoder

RANDOM = np.random.default_rng(0)
PHOTOS = RANDOM.integers(256, size=(20, 12, 10, 3), dtype=np.uint8)


def ring(size, box, pen, paper=0, ink=255):
    picture = Image.new("L", size, paper)
    ImageDraw.Draw(picture).ellipse(box, outline=ink, width=pen)
    return np.array(picture)


RINGS = np.array([ring((28, 28), (14 - half, 4, 13 + half, 23), 3) for half in (5, 6, 7, 8, 9)])


def encoder_for(images, shape=None, **options):
    images = as_images(images)
    return ImageEncoder.of(images, shape or images.shape[1:], **options)


def prepared(encoder, X):
    return encoder.prepare(encoder.read(X).values)


def test_bytes_that_fit_are_not_copied_and_are_scaled_by_channel():
    encoder = encoder_for(PHOTOS)
    inputs = encoder.encode(encoder.read(PHOTOS), np.dtype(np.float32))
    assert np.shares_memory(inputs.values, PHOTOS)
    np.testing.assert_allclose(inputs.pixels.centres, PHOTOS.mean(axis=(0, 1, 2)))
    np.testing.assert_allclose(inputs.pixels.factors, 1 / PHOTOS.std(axis=(0, 1, 2)))


@pytest.mark.parametrize("size", [(5, 7), (12, 4), (30, 31)])
def test_resizing_and_greying_are_pillows(size):
    picture = Image.fromarray(PHOTOS[3])
    for channels, mode in ((3, "RGB"), (1, "L")):
        encoder = encoder_for(PHOTOS[..., :channels], (*size, channels))
        expected = np.atleast_3d(picture.convert(mode).resize(size[::-1], Image.Resampling.BILINEAR))
        found = prepared(encoder, PHOTOS)[3]
        assert found.dtype == np.uint8
        np.testing.assert_allclose(found, expected, atol=1)


def test_images_that_would_grow_past_memory_are_refused():
    with pytest.raises(InputError, match="Preparing 1,000,000 images needs"):
        prepared(encoder_for(PHOTOS[:1], (2000, 2000, 3)), np.zeros((10**6, 1, 1), np.uint8))


def test_the_two_usual_scales_are_taken_for_each_other():
    for training, given in ((RINGS, RINGS / 255), (RINGS / 255, RINGS), (RINGS / 255, RINGS * 1.0)):
        np.testing.assert_allclose(prepared(encoder_for(training), given)[..., 0], training, rtol=1e-6)
    sixteenths = RINGS // 255 * 16
    for given in (RINGS, sixteenths):
        np.testing.assert_allclose(
            prepared(encoder_for(sixteenths * 1.0), given)[..., 0], sixteenths, rtol=1e-6
        )
    with pytest.warns(DataWarning, match="Image 2 has pixels far from the training range of 0 to 255"):
        prepared(encoder_for(RINGS), RINGS * np.array([1, 99, 1, 1, 1])[:, None, None])


@pytest.mark.parametrize("training", [RINGS, ~RINGS])
def test_either_polarity_gives_the_same_inputs(training):
    mixed = np.vstack([training, ~training])
    np.testing.assert_array_equal(prepared(encoder_for(training), mixed)[..., 0], np.vstack([training] * 2))
    assert (mixed[5:] == ~training).all()


def test_polarity_is_left_alone_where_it_may_be_the_class():
    for images in (np.vstack([RINGS, ~RINGS[:1]]), PHOTOS[..., 0]):
        np.testing.assert_array_equal(prepared(encoder_for(images), ~images)[..., 0], ~images)


@pytest.mark.parametrize("pen", [2, 15])
def test_a_scan_is_framed_like_the_training_images(pen):
    scan = ring((300, 200), (200, 20, 269, 119), pen, paper=190, ink=60)
    scan = scan + np.random.default_rng(0).normal(0, 4, scan.shape)
    scan[180:182, 10:12] = 0
    found = prepared(encoder_for(RINGS), [np.dstack([scan.astype(np.uint8)] * 3)])[0, :, :, 0]
    blurred = [ndimage.gaussian_filter(image / 255, 1).ravel() for image in (found, RINGS[2])]
    assert np.corrcoef(blurred)[0, 1] > 0.85
    assert found.sum() > RINGS[2].sum() / 2
    assert (found[:3].max(), found.max()) == (0, 255)


def test_figures_that_vary_in_place_are_only_padded_to_shape():
    encoder = encoder_for([ring((28, 28), (left, 2, left + 8, 10), 2) for left in range(1, 18)])
    wide = ring((56, 28), (40, 4, 51, 15), 4)
    expected = np.pad(Image.fromarray(wide).resize((28, 14), Image.Resampling.BILINEAR), [(7, 7), (0, 0)])
    np.testing.assert_allclose(prepared(encoder, [wide])[0, :, :, 0], expected, atol=1)


@pytest.mark.parametrize("value", [0, 130, 255])
@pytest.mark.parametrize("shape", [(1, 1), (28, 28), (2, 90)])
def test_a_blank_page_has_no_figure(value, shape):
    assert np.ptp(prepared(encoder_for(RINGS), np.full((1, *shape), value, np.uint8))) == 0


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (PHOTOS.transpose(0, 3, 1, 2), "Channels come last"),
        (PHOTOS[0, :, :, 0], r"pass \[image\]"),
        (PHOTOS[None], "An image's shape must be"),
        (PHOTOS[:0], "at least one"),
        (
            np.where(np.arange(20)[:, None, None, None] == 6, np.nan, PHOTOS),
            "Image 7 has a pixel that is NaN",
        ),
        ([PHOTOS[0], PHOTOS[1, 1:] * 1e300], "Image 2 has"),
        ("digits/", "read_images"),
        (PHOTOS.astype(str), "real numbers"),
    ],
)
def test_what_is_no_image_is_refused(X, cause):
    with pytest.raises(InputError, match=cause):
        prepared(encoder_for(PHOTOS), X)
