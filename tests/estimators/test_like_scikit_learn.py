"""From the same weights, with no scaling or shuffling, both libraries must take the same steps."""

import inspect
import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neural_network
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

import ranvier

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

random = np.random.default_rng(0)
X = random.normal(size=(90, 4))
SCORES = X @ random.normal(size=(4, 3)) / 2 + 0.3 * random.normal(size=(90, 3))
WEIGHTS = random.uniform(0.2, 3, 90)
TARGETS = {
    "binary": np.where(SCORES[:, 0] > 0, "yes", "no"),
    "classes": SCORES.argmax(axis=1),
    "labels": (SCORES > 0).astype(int),
    "number": SCORES[:, 0],
    "numbers": SCORES,
    "counts": random.poisson(np.exp(SCORES[:, 0])),
}


def twins(task, **settings):
    """scikit-learn's estimator and ours, each about to make its first step from the same weights."""
    name = "MLPClassifier" if task in ("binary", "classes", "labels") else "MLPRegressor"
    usual = {"hidden_layer_sizes": (6, 5), "activation": "tanh", "batch_size": 32, "max_iter": 12}
    usual |= {"learning_rate_init": 0.01, "shuffle": False, "random_state": 0, "warm_start": True}
    theirs = getattr(neural_network, name)(
        **usual | settings | ({"loss": "poisson"} if task == "counts" else {})
    )
    start = clone(theirs).set_params(solver="sgd", learning_rate_init=1e-300, max_iter=1, verbose=False)
    start.fit(X, TARGETS[task])
    ours = getattr(ranvier, name)(**theirs.get_params(), scale=False)
    # A short fit that is then forgotten gives a multi-label network too, which `from_weights` does not.
    ours.set_params(solver="lbfgs", max_iter=1, verbose=False).fit(X, TARGETS[task])
    ours.coefs_, ours.intercepts_ = start.coefs_, start.intercepts_
    ours.progress_ = type(ours.progress_)(seed=0)
    return theirs, ours.set_params(**theirs.get_params())


def assert_same(theirs, ours, tolerance=2e-4, loss_tolerance=2e-4):
    for wanted, found in zip(theirs.coefs_ + theirs.intercepts_, ours.coefs_ + ours.intercepts_, strict=True):
        assert_allclose(found, wanted, atol=tolerance, strict=True)
    for name in ("n_iter_", "n_layers_", "n_outputs_", "n_features_in_", "out_activation_"):
        assert getattr(ours, name) == getattr(theirs, name), name
    assert_allclose(ours.loss_, theirs.loss_, rtol=loss_tolerance)
    if theirs.solver != "lbfgs":
        assert ours.t_ == theirs.t_
        assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=loss_tolerance)
        assert_allclose(ours.best_loss_, theirs.best_loss_, rtol=loss_tolerance)
        assert ours.validation_scores_ is ours.best_validation_score_ is None
    if is_classifier(theirs):
        assert_array_equal(ours.classes_, theirs.classes_, strict=True)
        assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
        assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=10 * tolerance)
    else:
        assert_allclose(ours.predict(X), theirs.predict(X), atol=10 * tolerance, strict=True)


def fit_both(task, sample_weight=None, **settings):
    return [model.fit(X, TARGETS[task], sample_weight) for model in twins(task, **settings)]


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_every_parameter_method_and_attribute_is_there(name):
    theirs, ours = getattr(neural_network, name), getattr(ranvier, name)

    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [parameter.name for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]

    assert positional(ours) == positional(theirs)
    for method in ("fit", "partial_fit", "score"):
        assert positional(getattr(ours, method)) == positional(getattr(theirs, method))
    fitted = theirs(max_iter=1).fit(X, TARGETS["classes"])
    twin = ours(**fitted.get_params()).fit(X, TARGETS["classes"])
    assert not [entry for entry in dir(fitted) if not entry.startswith("_") and not hasattr(twin, entry)]
    assert not hasattr(ours(solver="lbfgs"), "partial_fit")


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_stochastic_solvers(task, solver):
    theirs, ours = fit_both(task, solver=solver, alpha=1e-5)
    assert_same(theirs, ours)
    assert ours.score(X, TARGETS[task], WEIGHTS) == pytest.approx(
        theirs.score(X, TARGETS[task], WEIGHTS), 1e-3
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "sgd", "momentum": 0},
        {"solver": "sgd", "momentum": 0.7, "nesterovs_momentum": False},
        {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.2},
        {"solver": "sgd", "batch_size": 1, "max_iter": 2},
        {"solver": "sgd", "batch_size": "auto"},
        {"solver": "sgd", "hidden_layer_sizes": ()},
        {"solver": "sgd", "hidden_layer_sizes": 7, "activation": "relu"},
        {"solver": "adam", "activation": "logistic"},
        {"solver": "adam", "activation": "identity", "learning_rate": "invscaling"},
        {"solver": "adam", "beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-2},
    ],
    ids=str,
)
def test_options_of_the_stochastic_solvers(settings):
    assert_same(*fit_both("classes", **settings), loss_tolerance=1e-3)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("task", ["classes", "number"])
def test_alpha_and_sample_weights(solver, task):
    # The steps are the same, but our curve prices the penalty once an epoch.
    assert_same(*fit_both(task, solver=solver, alpha=1), loss_tolerance=0.03)
    assert_same(*fit_both(task, WEIGHTS, solver=solver, alpha=1, batch_size=90))


@pytest.mark.parametrize("task", ["binary", "classes", "labels", "number", "counts"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_lbfgs(task, weights):
    assert_same(*fit_both(task, weights, solver="lbfgs", alpha=0.5), 1e-7, 1e-8)


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "adam", "tol": 3e-3, "n_iter_no_change": 3},
        {"solver": "sgd", "tol": 3e-3, "n_iter_no_change": 2, "learning_rate": "adaptive"},
        {"solver": "lbfgs", "tol": 1e-2, "alpha": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("task", ["classes", "number"])
def test_training_stops_at_the_same_iteration(task, settings):
    theirs, ours = twins(task, max_iter=200, **settings)
    with warnings.catch_warnings(action="error"):
        assert_same(theirs.fit(X, TARGETS[task]), ours.fit(X, TARGETS[task]))


@pytest.mark.parametrize(
    "settings",
    [{"solver": "sgd"}, {"solver": "adam"}, {"solver": "lbfgs"}, {"solver": "lbfgs", "max_fun": 5}],
)
def test_running_out_of_iterations_warns(settings):
    for model in twins("classes", **settings):
        with pytest.warns(ConvergenceWarning):
            model.fit(X, TARGETS["classes"])


@pytest.mark.parametrize("solver", ["sgd", "adam", "lbfgs"])
def test_warm_start_and_editing_the_weights(solver):
    models = fit_both("number", solver=solver, max_iter=4)
    for model in models:
        model.coefs_[0][1] = 0
        model.intercepts_[1] += 0.5
        model.coefs_ = [matrix * 0.9 for matrix in model.coefs_]
    assert_same(*models)
    for _ in range(2):
        assert_same(*(model.fit(X, TARGETS["number"]) for model in models))


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "adam"},
        {"solver": "sgd"},
        {"solver": "sgd", "learning_rate": "invscaling"},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 1, "n_iter_no_change": 1},
    ],
    ids=str,
)
def test_partial_fit(settings):
    models = twins("classes", **settings)
    for rows in np.array_split(np.arange(90), 2) * 4:
        for model in models:
            with warnings.catch_warnings(action="error"):
                model.partial_fit(X[rows], TARGETS["classes"][rows], classes=[0, 1, 2])
    assert_same(*models)


@pytest.mark.parametrize("task", ["binary", "labels", "number", "counts"])
def test_early_stopping(task, monkeypatch):
    y = TARGETS[task]
    theirs, ours = twins(task, early_stopping=True, n_iter_no_change=4, tol=3e-3, max_iter=200)
    monkeypatch.setattr(
        inspect.getmodule(type(theirs)),
        "train_test_split",
        lambda X, y, **_: (X[:60], X[60:], y[:60], y[60:]),
    )
    theirs.fit(X, y)
    ours.fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])
    assert_allclose(ours.validation_scores_, theirs.validation_scores_, atol=1e-4)
    assert ours.best_validation_score_ == pytest.approx(theirs.best_validation_score_, abs=1e-4)
    assert (ours.best_loss_, ours.t_, ours.n_iter_) == (None, theirs.t_, theirs.n_iter_)
    assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-4)


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_validation_fraction(share):
    theirs, ours = fit_both("binary", early_stopping=True, validation_fraction=share, max_iter=3)
    assert ours.t_ == theirs.t_


@pytest.mark.parametrize("early_stopping", [False, True])
def test_verbose_lines(early_stopping, capsys):
    printed = []
    for model in twins("number", verbose=True, max_iter=3, early_stopping=early_stopping):
        model.fit(X, TARGETS["number"])
        printed.append(re.sub(r"-?\d+\.|(?<=\d)\d", "", capsys.readouterr().out))
    lines = [re.sub(r"[=:] \d", "", text) for text in printed]
    assert lines[0].count("Iteration") == 3
    assert lines[1].startswith(lines[0])
