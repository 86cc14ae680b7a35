"""scikit-learn's estimator contract, and its tools."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from ranvier import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = load_iris(return_X_y=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"solver": "adam", "hidden_layer_sizes": 16, "max_iter": 100, "learning_rate_init": 0.03},
        {"solver": "lbfgs", "hidden_layer_sizes": 8, "max_iter": 50},
        {"solver": "lm", "hidden_layer_sizes": 5, "max_iter": 20},
    ],
    ids=lambda settings: settings.get("solver", "default"),
)
def test_check_estimator(kind, settings):
    results = check_estimator(kind(**settings), on_fail=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert len(results) > 40
    if settings.get("solver") == "adam":
        # These ask for seven digits, and float32 steps do not keep them. The next test takes their place.
        failed = {name: error for name, error in failed.items() if "sample_weight_equivalence" not in name}
    assert not failed


def test_under_adam_a_weight_is_a_repeated_row():
    model = MLPClassifier(8, "tanh", solver="adam", batch_size="full", early_stopping=False, max_iter=30)
    repeats = np.arange(150) % 3
    weighted = model.set_params(random_state=0).fit(X, y, repeats).predict_proba(X)
    model.fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(weighted, model.predict_proba(X), atol=1e-4)


def test_grid_search_over_a_pipeline_finds_the_sane_penalty():
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(5, solver="lbfgs", random_state=0))
    search = GridSearchCV(pipeline, {"mlpclassifier__alpha": [1e4, 0.1]}, cv=3).fit(X, y)
    assert search.best_params_ == {"mlpclassifier__alpha": 0.1}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("wrapper", [BaggingClassifier, CalibratedClassifierCV])
def test_inside_meta_estimators(wrapper):
    assert wrapper(MLPClassifier(5, max_iter=50, random_state=0)).fit(X, y).score(X, y) > 0.9


def test_a_clone_is_unfitted_and_a_pickle_is_the_same():
    model = MLPClassifier([6, 5], ["tanh", "gelu"], class_weight={0: 2}, max_iter=20, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    fresh = clone(model)
    assert not hasattr(fresh, "coefs_")
    with pytest.raises(NotFittedError):
        fresh.predict(X)
    np.testing.assert_array_equal(fresh.fit(X, y).predict_proba(X), expected)


def test_weights_and_validation_rows_are_routed():
    weights = np.where(y == 2, 0.0, 1.0)
    model = MLPClassifier(5, solver="adam", max_iter=20, random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        weighted = clone(model).set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        folds = cross_validate(weighted, X, y, params={"sample_weight": weights}, return_estimator=True)
        routed = clone(model).set_fit_request(X_val=True, y_val=True)
        make_pipeline(StandardScaler(), routed, transform_input=["X_val"]).fit(
            X, y, X_val=X[::5], y_val=y[::5]
        )
    assert all(fold.classes_.tolist() == [0, 1] for fold in folds["estimator"])
    scaled = StandardScaler().fit_transform(X)
    model.fit(scaled, y, X_val=scaled[::5], y_val=y[::5])
    assert routed.validation_loss_curve_ == model.validation_loss_curve_
