"""ConvNetClassifier, on scikit-learn's digits and on images made up here."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from ranvier import (
    AveragePool,
    Checkpoint,
    ConvNetClassifier,
    Convolution,
    DataWarning,
    Dense,
    DivergenceError,
    InputError,
    load,
    read_images,
    save,
)
from ranvier.estimators.convnet.augmentation import PRESETS

DIGITS = load_digits()
X, y = DIGITS.images[:300], DIGITS.target[:300]
NEW_X, NEW_Y = DIGITS.images[1300:], DIGITS.target[1300:]
LAYERS = [Convolution(np.int64(8), 3, activation="relu"), AveragePool(), Dense(20, "tanh", 0.1)]


def small(**settings):
    return ConvNetClassifier(**{"architecture": LAYERS, "max_iter": 8, "random_state": 0} | settings)


@pytest.fixture(scope="module")
def fitted():
    return ConvNetClassifier(max_iter=15, random_state=0).fit(DIGITS.images[:1300], DIGITS.target[:1300])


def test_it_matches_a_support_vector_machine_on_the_digits(fitted):
    rival = SVC().fit(DIGITS.data[:1300], DIGITS.target[:1300]).score(DIGITS.data[1300:], NEW_Y)
    assert fitted.score(NEW_X, NEW_Y) >= rival


def test_smoothed_labels_do_not_make_the_probabilities_hedge(fitted):
    confidence = fitted.predict_proba(NEW_X).max(axis=1).mean()
    assert confidence == pytest.approx(fitted.score(NEW_X, NEW_Y), abs=0.04)


def test_every_form_of_the_same_images_gives_the_same_answers(fitted):
    expected = fitted.predict_proba(NEW_X)
    forms = (
        NEW_X.astype(np.uint8),
        NEW_X[..., None],
        NEW_X.reshape(-1, 64),
        np.asfortranarray(NEW_X),
        list(NEW_X),
    )
    for form in forms:
        np.testing.assert_array_equal(fitted.predict_proba(form), expected)
    np.testing.assert_array_equal(fitted.predict_proba(NEW_X[7:8]), expected[7:8])


def test_a_folder_of_dark_on_light_scans_of_any_size(fitted, tmp_path):
    random = np.random.default_rng(0)
    for number, (image, label) in enumerate(zip(NEW_X[:100], NEW_Y, strict=False)):
        side = int(random.integers(30, 90))
        digit = Image.fromarray((230 - 12 * image).astype(np.uint8)).resize(
            (side, side), Image.Resampling.BICUBIC
        )
        page = Image.new("L", (side + 40, side + 25), 230)
        page.paste(digit, random.integers(5, 20, 2).tolist())
        (tmp_path / str(label)).mkdir(exist_ok=True)
        page.save(tmp_path / f"{label}/{number}.jpg")
    scans, labels = read_images(tmp_path)
    assert fitted.score(scans, labels) > 0.8
    own = ConvNetClassifier(image_size=20, max_iter=60, random_state=0)
    assert cross_val_score(own, scans, labels, cv=2).mean() > 0.5


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("lenet1989", (256, 768, 192, 30, 10)), ("lenet5", (784, 4704, 1176, 1600, 400, 120, 84, 10))],
)
def test_the_named_networks_have_their_published_sizes(name, sizes):
    model = ConvNetClassifier(name, max_iter=15, random_state=0).fit(X, y)
    assert model.model_.network.architecture.sizes == sizes
    assert model.score(NEW_X, NEW_Y) > 0.7


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (13, 14, 2), (24, 23), (41, 41), (90, 120, 3)])
def test_compact_suits_any_shape(shape):
    labels = np.arange(12) % 2
    images = np.random.default_rng(0).normal(size=(12, *shape)) + 6 * labels.reshape(-1, *[1] * len(shape))
    model = ConvNetClassifier(max_iter=20, random_state=0).fit(images, labels)
    assert model.score(images, labels) == 1
    assert np.prod(model.image_shape_[:2]) < 4200


def test_the_default_distorts_only_as_far_as_the_classes_allow():
    random, labels = np.random.default_rng(0), np.arange(200) % 4
    rows, columns = np.mgrid[-10:10, -10:10]

    def chosen(images):
        return tuple(small(max_iter=1).fit(images, labels).augment_.values())

    def strokes(degrees, offsets=0):
        angles = np.radians(degrees + random.normal(size=200))[:, None, None]
        across = rows * np.cos(angles) + columns * np.sin(angles) - np.reshape(offsets, (-1, 1, 1))
        return np.exp(-(across**2)) * (np.hypot(rows, columns) < 8)

    assert chosen(strokes(45 * labels)) == PRESETS["handwriting"]
    assert chosen(strokes(6 * labels)) == PRESETS["shifts"]
    assert not any(chosen(strokes(0 * labels, labels)))
    assert chosen(random.random((200, 20, 20, 3)) + labels[:, None, None, None]) == PRESETS["shifts"]


def test_flips_teach_the_mirror_image():
    scores = [
        small(augment=how, max_iter=30).fit(X, y).score(X[:, :, ::-1], y) for how in (None, {"flip": True})
    ]
    assert scores[0] < 0.6 < 0.75 < scores[1]


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    model = small(architecture=[Convolution(4, 1), Dense(16, "relu")], max_iter=30, learning_rate_init=0.03)
    results = check_estimator(model, on_fail=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert len(results) > 40
    # Shuffled batches make a weight of 2 equal a repeated row only on average.
    assert not {name: error for name, error in failed.items() if "sample_weight_equivalence" not in name}


def test_weights_count_and_a_weight_of_zero_is_absence():
    kept = y != 3
    np.testing.assert_array_equal(
        small().fit(X, y, kept).predict_proba(X), small().fit(X[kept], y[kept]).predict_proba(X)
    )
    heavy = small().fit(X, y, np.where(y == 8, 100, 1)).predict_proba(NEW_X)
    np.testing.assert_array_equal(small(class_weight={8: 100}).fit(X, y).predict_proba(NEW_X), heavy)
    assert heavy[:, 8].mean() > 2 * small().fit(X, y).predict_proba(NEW_X)[:, 8].mean()


@pytest.mark.parametrize("solver", ["sgd", "adam", "lbfgs"])
def test_other_solvers_learn(solver):
    assert small(solver=solver, max_iter=30).fit(X, y).score(NEW_X, NEW_Y) > 0.7


def test_threads_validation_and_watching_change_nothing(capsys):
    settings = {"architecture": "compact", "max_iter": 2, "augment": "handwriting"}
    watched = small(**settings, n_jobs=2, progress=True, verbose=True).fit(X, y, X_val=NEW_X, y_val=NEW_Y)
    np.testing.assert_array_equal(
        watched.predict_proba(X), small(**settings, n_jobs=1).fit(X, y).predict_proba(X)
    )
    assert watched.validation_scores_[-1] == watched.score(NEW_X, NEW_Y)
    output, errors = capsys.readouterr()
    assert "Iteration 2" in output
    assert "2/2" in errors


def test_an_interrupted_fit_resumes_to_the_same_weights(tmp_path):
    class Interrupting(Checkpoint):
        def save_if_due(self, progress):
            super().save_if_due(progress)
            if progress.iterations == 3:
                raise KeyboardInterrupt

    model, path = small(augment="handwriting"), tmp_path / "fit.ckpt"
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, checkpoint=Interrupting(path, every=0))
    assert not hasattr(model, "classes_")
    with pytest.raises(InputError, match="other data or settings"):
        model.fit(X[::-1], y, checkpoint=Checkpoint(path, resume=True))
    resumed = model.fit(X, y, checkpoint=Checkpoint(path, resume=True)).predict_proba(X)
    np.testing.assert_array_equal(resumed, model.fit(X, y).predict_proba(X))


def test_a_saved_model_comes_back_whole_and_predicts_without_scikit_learn(tmp_path):
    model = small(image_size=(9, 10), deskew=True, augment={"rotation": 5}).fit(X, y.astype(str))
    save(model, path := tmp_path / "net.rnv")
    for copy in (load(path), pickle.loads(pickle.dumps(model))):
        assert (copy.get_params(), copy.augment_) == (model.get_params(), model.augment_)
        np.testing.assert_array_equal(copy.predict_proba(NEW_X), model.predict_proba(NEW_X))
    code = """
import sys, numpy
from ranvier.formats.model_file import read_model
print(read_model(sys.argv[1]).model.estimate([numpy.eye(30)]).argmax(), "sklearn" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert printed.split() == [model.predict([np.eye(30)])[0], "False"]


def test_bytes_are_never_all_turned_into_floats():
    images, labels = (
        np.random.default_rng(0).integers(256, size=(60_000, 16, 16), dtype=np.uint8),
        np.arange(60_000) % 2,
    )
    model = small(architecture=[AveragePool(4)], max_iter=1).fit(images[:9], labels[:9])
    tracemalloc.start()
    model.fit(images, labels).predict(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * images.size


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"architecture": "lenet"}, "architecture must be one of 'compact'"),
        ({"architecture": [Convolution(4, 9)]}, "does not fit the 8 by 8"),
        ({"augment": {"rotate": 5}}, "augment must be"),
        ({"augment": {"shift": 2}}, "augment must be"),
        ({"augment": "photos", "solver": "lbfgs"}, "augment needs one of the solvers"),
        ({"solver": "lm"}, "solver must be one of"),
        ({"image_size": 10**5}, "at most"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        small(**settings).fit(X, y)


def test_channels_first_are_refused():
    with pytest.raises(InputError, match="Channels must come last"):
        small().fit(X[:, None], y)


def test_divergence_is_an_error():
    with pytest.raises(DivergenceError, match="Lower the learning rate"):
        ConvNetClassifier(solver="sgd", learning_rate_init=1e9, max_iter=2).fit(X, y)


def on_paper(inks):
    """The digits in these colours on cream, with a margin."""
    strength = np.pad(X, [(0, 0), (2, 2), (2, 2)])[..., None] / 16
    return ((1 - strength) * [250, 245, 225] + strength * inks[:, None, None]).astype(np.uint8)


def test_colour_scans_of_one_ink_make_a_grey_model_and_telling_colours_do_not():
    blue, red = np.array([[20, 30, 120], [170, 10, 10]])
    model = small().fit(on_paper(np.where((np.arange(len(X)) == 0)[:, None], red, blue)), y)
    assert model.image_shape_[2] == 1
    white_on_black = (np.pad(X, [(0, 0), (2, 2), (2, 2)]) * 15.9).astype(np.uint8)
    assert model.score(white_on_black, y) > model.score(on_paper(np.tile(blue, (len(X), 1))), y) - 0.1
    assert small().fit(on_paper(np.where((y == 3)[:, None], red, blue)), y).image_shape_[2] == 3


def test_masks_and_pillow_images_are_read_by_their_meaning():
    model, masks = small().fit((X * 15.9).astype(np.uint8), y), X > 8
    expected = model.predict_proba(masks.astype(np.uint8) * 255)
    pictures = list(map(Image.fromarray, masks))
    for form in (
        masks,
        masks.astype(np.uint8),
        pictures,
        [each.convert("RGB").quantize(4) for each in pictures],
    ):
        np.testing.assert_allclose(model.predict_proba(form), expected, atol=1e-5)
    with pytest.warns(DataWarning, match="Check their scale"):
        model.predict(X / 8 - 1)
