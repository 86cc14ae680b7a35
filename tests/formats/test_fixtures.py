"""Files saved by earlier versions still open, and give the answers that they gave then."""

import numpy as np
import pytest
from sklearn.base import is_classifier

from ranvier import load
from ranvier.formats.model_file import read_model
from ranvier.storage import ESTIMATORS

from .fuzz_loader import FIXTURES, expected_of


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_a_fixture_predicts_as_it_did(path):
    estimator, expected = load(path), expected_of(path)
    # Another processor rounds differently.
    np.testing.assert_allclose(estimator.model_.estimate(expected["X"]), expected["estimates"], 1e-4, 1e-6)
    if is_classifier(estimator):
        assert estimator.predict(expected["X"]).tolist() == expected["predictions"]
    else:
        np.testing.assert_allclose(estimator.predict(expected["X"]), expected["predictions"], 1e-4, 1e-6)


def test_every_estimator_has_a_fixture():
    assert {read_model(path).estimator for path in FIXTURES} == set(ESTIMATORS)
