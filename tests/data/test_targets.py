"""Targets going in, and answers coming out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit, softmax

from ranvier.data.targets import Classes, Numbers, distinct_labels
from ranvier.engine.codes import Loss
from ranvier.errors import InputError

random = np.random.default_rng(0)
LABELS = np.array(["a", "b", "c", "d"])


@pytest.mark.parametrize(
    "y",
    [
        np.array([3, 0, 3, 1], np.uint64),
        np.arange(300).astype(np.int8).clip(0),
        np.array([-5, 10**12, -5]),
        np.array([True, False]),
        np.array(["b", "B", "a", "b"]),
        np.array(["b", "B", "a", "b"], object),
    ],
    ids=lambda y: str(y.dtype),
)
def test_distinct_labels_equal_numpy_unique(y):
    labels, codes = np.unique(y, return_inverse=True)
    assert_array_equal(distinct_labels(y)[0], labels, strict=True)
    assert_array_equal(distinct_labels(y)[1], codes)


def test_labels_of_mixed_kinds_and_unknown_labels_are_named():
    with pytest.raises(InputError, match="'int', 'str'"):
        distinct_labels(np.array([1, "a"], object))
    with pytest.raises(InputError, match="'z'"):
        Classes.of(LABELS).encode(np.array(["a", "z"]))


def test_probabilities_equal_scipys_even_for_huge_scores():
    scores = random.normal(size=(40, 4)) * np.geomspace(1, 1e4, 40)[:, None]
    assert_allclose(Classes.of(LABELS).decode(scores), softmax(scores, axis=1), atol=1e-15)
    assert_allclose(Classes.of(LABELS, multilabel=True).decode(scores), expit(scores), atol=1e-15)
    assert_allclose(Classes.of(LABELS[:2]).decode(scores[:, :1]), expit(scores[:, :1] * [-1, 1]), atol=1e-15)


@pytest.mark.parametrize(("coding", "count"), [("one_unit", 2), ("k_units", 4), ("portions", 4)])
def test_outputs_that_meet_their_targets_give_the_labels_back(coding, count):
    classes, y = Classes.of(LABELS[:count], coding=coding, squared=True), random.choice(LABELS[:count], 30)
    scores = logit(classes.targets(classes.encode(y)).clip(0.01, 0.99))
    assert_array_equal(classes.answer(classes.decode(scores)), y)


def test_portions_are_equal_parts_of_the_output():
    classes, outputs = Classes.of(LABELS, coding="portions"), random.random((200, 1))
    assert_array_equal(
        classes.answer(classes.decode(logit(outputs))), LABELS[(outputs[:, 0] * 4).astype(int)]
    )


def test_numbers_are_standardised_one_by_one_around_their_blanks():
    y = random.normal([1e9, 0], [5, 1e-9], (50, 2))
    y[::4, 0] = np.nan
    numbers = Numbers.fit(y, None, Loss.squared_error, "identity", scale=True)
    assert_allclose(numbers.encode(y), (y - np.nanmean(y, axis=0)) / np.nanstd(y, axis=0), atol=1e-6)
    assert_allclose(numbers.decode(numbers.encode(y)), y)


def test_counts_are_only_divided_by_their_mean():
    y = random.poisson(300, (50, 1)).astype(float)
    assert_allclose(Numbers.fit(y, None, Loss.poisson, "exp", scale=True).encode(y), y / y.mean())


@pytest.mark.parametrize("loss", [Loss.absolute_error, Loss.huber, Loss.quantile])
@pytest.mark.parametrize("zeros", [0, 150])
def test_outliers_do_not_set_the_scale_of_a_robust_loss(loss, zeros):
    y = random.normal(size=(200, 1))
    y[:zeros], y[-1] = 0, 1e9
    assert 0.4 < Numbers.fit(y, None, loss, "identity", scale=True).scaling.scale[0] < 2
