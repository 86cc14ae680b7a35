"""What the estimators offer beyond scikit-learn's."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf, expit, softmax
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import PoissonRegressor, QuantileRegressor
from sklearn.utils.class_weight import compute_sample_weight

from ranvier import MLPClassifier, MLPRegressor
from ranvier.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
each_family = pytest.mark.parametrize("solver", ["adam", "lbfgs"])

IRIS, SPECIES = load_iris(return_X_y=True)
random = np.random.default_rng(0)
X = random.normal(size=(600, 2)) * [1, 30] + [5, -100]
LINE = 20 * X[:, 0] + X[:, 1]
NOISY = LINE + 10 * random.normal(size=600)
COUNTS = random.poisson(np.exp(X[:, 0] / 2))

ACTIVATIONS = {
    "identity": lambda z: z,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda z: z.clip(0),
    "selu": lambda z: 1.0507009873554805 * np.where(z > 0, z, 1.6732632423543772 * np.expm1(z)),
    "gelu": lambda z: z * (1 + erf(z / np.sqrt(2))) / 2,
    "mish": lambda z: z * np.tanh(np.logaddexp(0, z)),
}


def test_each_layer_has_its_own_activation():
    model = MLPRegressor(hidden_layer_sizes=[5] * 7, activation=list(ACTIVATIONS), max_iter=3, random_state=0)
    hidden, below = model.fit(X, LINE).hidden_activations(X), X
    for layer, function in enumerate(ACTIVATIONS.values()):
        assert_allclose(
            hidden[layer], function(below @ model.coefs_[layer] + model.intercepts_[layer]), atol=1e-3
        )
        below = hidden[layer]
    assert len(hidden) == 7


def test_dropout_acts_on_its_own_layer_and_only_in_training():
    def fit(dropout):
        model = MLPRegressor(hidden_layer_sizes=(16, 16), solver="adam", dropout=dropout, random_state=0)
        return model.set_params(max_iter=30, early_stopping=False).fit(X, LINE)

    none, first, second = fit(0), fit([0.5, 0]), fit([0, 0.5])
    assert min(first.loss_, second.loss_) > 5 * none.loss_
    assert first.loss_ != second.loss_
    assert metrics.mean_squared_error(LINE, second.predict(X)) / 2 < second.loss_ / 2
    assert_array_equal(first.predict(X), first.predict(X))


@each_family
@pytest.mark.parametrize("class_weight", ["balanced", {"b": 5}, {"a": 0.5, "b": 2, "absent": 9}], ids=str)
def test_class_weights_are_sample_weights(class_weight, solver):
    labels = np.where(NOISY > 40, "b", "a")
    model = MLPClassifier(4, solver=solver, scale=False, early_stopping=False, max_iter=5, random_state=0)
    rows = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = clone(model).fit(rows, labels, compute_sample_weight(class_weight, labels)).predict_proba(rows)
    assert_allclose(
        model.set_params(class_weight=class_weight).fit(rows, labels).predict_proba(rows), expected, 1e-4
    )


@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_quantiles_cover_their_share(level, solver):
    model = MLPRegressor("quantile", 4, quantile=level, solver=solver, random_state=0).fit(X, NOISY)
    assert np.mean(model.predict(X) > NOISY) == pytest.approx(level, abs=0.05)


@each_family
@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_robust_losses_resist_outliers(loss, solver):
    spoiled = np.where(np.arange(600) % 25 == 0, 1e6, NOISY)
    model = MLPRegressor(loss, 4, solver=solver, random_state=0)
    assert model.fit(X, spoiled).score(X, LINE) > 0.97
    assert model.set_params(loss="squared_error").fit(X, spoiled).score(X, LINE) < 0


@pytest.mark.parametrize(
    ("loss", "targets", "oracle", "metric"),
    [
        (
            "poisson",
            COUNTS,
            PoissonRegressor(alpha=0, solver="newton-cholesky"),
            metrics.mean_poisson_deviance,
        ),
        ("quantile", NOISY, QuantileRegressor(alpha=0), metrics.mean_absolute_error),
    ],
)
def test_without_hidden_layers_it_is_the_linear_model(loss, targets, oracle, metric):
    model = MLPRegressor(loss, (), solver="lbfgs", alpha=0, tol=1e-9).fit(X, targets)
    assert_allclose(model.coefs_[0][:, 0], oracle.fit(X, targets).coef_, rtol=5e-3, atol=1e-5)
    assert model.loss_ == pytest.approx(metric(targets, oracle.predict(X)) / 2, rel=1e-4)


@pytest.mark.parametrize("solver", ["adam", "lm"])
def test_the_weights_with_the_best_validation_loss_are_kept(solver):
    model = MLPRegressor(hidden_layer_sizes=30, solver=solver, max_iter=1000, random_state=0)
    model.fit(X[:15], NOISY[:15], X_val=X[15:], y_val=NOISY[15:])
    curve = model.validation_loss_curve_
    assert len(curve) == len(model.loss_curve_) == len(model.validation_scores_) == model.n_iter_
    assert np.argmin(curve) + 1 == model.best_iteration_ < model.n_iter_
    assert min(curve) == pytest.approx(
        metrics.mean_squared_error(NOISY[15:], model.predict(X[15:])) / 2, 1e-4
    )
    assert model.best_validation_score_ == pytest.approx(model.score(X[15:], NOISY[15:]), 1e-4)


def test_without_early_stopping_validation_rows_are_only_watched():
    model = MLPClassifier(5, solver="adam", early_stopping=False, max_iter=10, random_state=0)
    watched = clone(model).fit(IRIS, SPECIES, X_val=IRIS[::4], y_val=SPECIES[::4])
    assert_array_equal(watched.predict_proba(IRIS), model.fit(IRIS, SPECIES).predict_proba(IRIS))
    assert model.validation_loss_curve_ is None
    expected = metrics.log_loss(SPECIES[::4], model.predict_proba(IRIS[::4]))
    assert watched.validation_loss_curve_[-1] == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "lm"])
def test_a_callback_sees_each_iteration_and_can_stop(solver):
    seen = []

    def callback(model):
        seen.append(model.predict(X))
        return model.n_iter_ == 3

    model = MLPRegressor(
        hidden_layer_sizes=4, solver=solver, early_stopping=False, max_iter=9, random_state=0
    )
    with warnings.catch_warnings(action="error"):
        stopped = clone(model).set_params(callback=callback).fit(X, NOISY)
    assert len(seen) == 3
    assert "callback" in stopped.stop_reason_
    assert_array_equal(seen[2], stopped.predict(X))
    assert_array_equal(seen[1], model.set_params(max_iter=2).fit(X, NOISY).predict(X))


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (MLPRegressor(), np.column_stack([NOISY, COUNTS])),
        (MLPRegressor(skip=True), NOISY),
        (MLPRegressor("poisson"), COUNTS),
        (MLPRegressor(out_activation="logistic"), expit(LINE / 30)),
        (MLPClassifier(), NOISY > 0),
        (MLPClassifier(coding="k_units"), NOISY > 0),
        (MLPClassifier(), COUNTS % 3),
        (MLPClassifier(loss="squared_error"), COUNTS % 3),
        (MLPClassifier(coding="portions"), np.digitize(NOISY, [-20, 20])),
        (MLPClassifier(), np.column_stack([NOISY > 0, COUNTS > 9])),
    ],
    ids=lambda value: str(value) if hasattr(value, "fit") else "",
)
def test_input_gradients_equal_finite_differences(model, targets):
    model.set_params(hidden_layer_sizes=(4, 3), activation="tanh", solver="lbfgs", max_iter=8, random_state=0)
    estimate = getattr(model.fit(X, targets), "predict_proba", model.predict)
    rows = X[:20]
    differences = [
        (estimate(rows + step) - estimate(rows - step)).reshape(20, -1) for step in 1e-5 * np.eye(2)
    ]
    assert_allclose(
        model.input_gradients(rows), np.stack(differences, -1) / 2e-5, rtol=1e-5, atol=1e-8, strict=True
    )


def test_a_network_from_given_weights():
    coefs, intercepts = [np.ones((2, 2)), np.array([[1], [-2]])], [[0, -1], [0]]
    rows = [[0, 0], [0, 1], [1, 0], [1, 1]]
    model = MLPRegressor.from_weights(coefs, intercepts)
    assert model.predict(rows).tolist() == [0, 1, 1, 0]
    assert model.partial_fit(rows, [0, 1, 1, 0]).score(rows, [0, 1, 1, 0]) > 0.99
    model = MLPClassifier.from_weights(coefs, [[0, -1], [-0.5]], classes=["off", "on"])
    assert model.predict(rows).tolist() == ["off", "on", "on", "off"]
    model = MLPClassifier.from_weights([np.eye(2, 3)], [[0, 0, 1]])
    assert_allclose(model.predict_proba(rows), softmax(np.column_stack([rows, np.ones(4)]), axis=1))
    for bad in ([coefs, [[0], [0]]], [[[1, 2]], [[0]]], [[[[np.nan]]], [[0]]]):
        with pytest.raises(InputError, match=r"shapes|finite"):
            MLPRegressor.from_weights(*bad)


def test_setting_the_weights_of_a_scaled_model():
    model = MLPRegressor(hidden_layer_sizes=2, skip=True, solver="lbfgs", max_iter=3, random_state=0)
    with pytest.raises(NotFittedError, match="from_weights"):
        model.coefs_ = [np.eye(2)]
    rows = np.column_stack([X, np.ones(600)])
    model.fit(rows, LINE)
    model.coefs_, model.intercepts_ = [np.eye(3, 2), [[2], [0]]], [[0, 0], [7]]
    model.skip_coefs_ = [[0], [1], [3]]
    with pytest.raises(InputError, match="shapes"):
        model.coefs_ = [np.eye(2)]
    assert_allclose(model.predict(rows), 2 * X[:, 0] + X[:, 1] + 10, atol=1e-9)


def test_threshold():
    labels = np.where(NOISY > 0, "yes", "no")
    model = MLPClassifier(4, max_iter=10, random_state=0).fit(X, labels)
    no, yes = model.predict_proba(X).T
    coefs = model.coefs_
    assert_array_equal(model.set_threshold(0.9).predict(X) == "yes", yes > 0.9)
    assert model.coefs_ is coefs  # so that editing them still counts
    assert_array_equal(model.set_threshold(0.8, positive="no").predict(X) == "no", no > 0.8)
    for arguments in ([2], ["high"], [0.5, "maybe"]):
        with pytest.raises(InputError, match=repr(arguments[-1])):
            model.set_threshold(*arguments)
    with pytest.raises(InputError, match="two classes"):
        model.fit(IRIS, SPECIES).set_threshold(0.3)


def test_the_progress_bar_goes_to_stderr_and_changes_nothing(capsys):
    model = MLPRegressor(hidden_layer_sizes=4, solver="adam", max_iter=7, random_state=0)
    expected = model.fit(X, LINE).predict(X)
    assert not capsys.readouterr().out
    assert_array_equal(model.set_params(progress=True).fit(X, LINE).predict(X), expected)
    printed = capsys.readouterr()
    assert not printed.out
    assert "7/7" in printed.err


@pytest.mark.filterwarnings("ignore::ranvier.errors.DataWarning")
@pytest.mark.parametrize("solver", ["sgd", "adamw", "lbfgs", "lm"])
def test_frozen_weights_stay(solver):
    model = MLPRegressor(
        hidden_layer_sizes=(3, 3), activation="tanh", solver=solver, max_iter=5, random_state=0
    )
    model.fit(X, LINE).coefs_[1][0] = 0
    before, biases = [matrix.copy() for matrix in model.coefs_], model.intercepts_[0].copy()
    model.set_params(warm_start=True, frozen=[True, before[1] == 0, False]).fit(X * [1, 9], NOISY)
    assert_allclose(model.coefs_[0], before[0], rtol=1e-6)
    assert_allclose(model.intercepts_[0], biases, rtol=1e-6)
    assert_array_equal(model.coefs_[1] == 0, before[1] == 0)
    assert abs(model.coefs_[1] - before[1]).max() > 1e-4


def test_skip_connections_carry_what_the_hidden_layer_cannot():
    model = MLPRegressor(hidden_layer_sizes=1, activation="tanh", solver="lbfgs", alpha=0, random_state=0)
    targets = np.column_stack([LINE, X[:, 0] - X[:, 1] / 30])
    assert model.fit(X, targets).score(X, targets) < 0.9
    assert model.set_params(skip=True).fit(X, targets).score(X, targets) > 0.999
    assert model.n_weights_ == 3 + 4 + 4


@pytest.mark.parametrize("loss", ["log_loss", "squared_error"])
@pytest.mark.parametrize(
    ("coding", "n_classes", "units"),
    [("one_unit", 2, 1), ("k_units", 2, 2), ("k_units", 3, 3), ("portions", 3, 1)],
)
def test_codings(coding, n_classes, units, loss):
    labels = SPECIES.clip(3 - n_classes)
    model = MLPClassifier(5, "tanh", solver="lbfgs", alpha=0.01, coding=coding, loss=loss, random_state=0)
    assert model.fit(IRIS, labels).score(IRIS, labels) > 0.95
    assert model.coefs_[-1].shape[1] == units
    assert_allclose(model.predict_proba(IRIS).sum(axis=1), 1)


def test_a_logistic_output_stays_between_0_and_1():
    shares = expit(LINE / 10)
    model = MLPRegressor(
        hidden_layer_sizes=(), out_activation="logistic", solver="lm", alpha=0, random_state=0
    )
    assert_allclose(model.fit(X, shares).coefs_[0][:, 0], [2, 0.1], rtol=1e-3)
    with pytest.raises(InputError, match="from 0 to 1"):
        model.fit(X, LINE)


def test_restarts_keep_the_best_on_any_number_of_threads():
    x = np.linspace(0, 12, 60)[:, None]

    def loss(seed, **settings):
        model = MLPRegressor(hidden_layer_sizes=3, solver="lbfgs", max_iter=30, random_state=seed, **settings)
        return model.fit(x, np.sin(x)).loss_

    once, best = np.array([[loss(seed), loss(seed, n_init=6)] for seed in range(4)]).T
    assert (best <= once).all()
    assert (best < once).any()
    assert loss(0, n_init=6, n_jobs=1) == best[0]


@pytest.mark.parametrize(
    "settings",
    [
        {"batch_size": 8},
        {"dropout": 0.1},
        {"early_stopping": True},
        {"learning_rate": "cosine"},
        {"learning_rate_init": 0.01},
        {"beta_1": 0.8},
        {"shuffle": False},
        {"weight_decay": 0.1},
        {"momentum": 0.5},
        {"learning_rate": "adaptive"},
    ],
    ids=str,
)
def test_a_stochastic_option_makes_the_automatic_choice_stochastic(settings):
    solver = MLPRegressor(max_iter=1, random_state=0, **settings).fit(X[:30], LINE[:30]).solver_
    only_sgd = "momentum" in settings or "adaptive" in settings.values()
    assert solver in (["sgd"] if only_sgd else ["sgd", "adam", "adamw"])


def test_error_bars():
    model = MLPRegressor(hidden_layer_sizes=3, activation="tanh", solver="bayes", random_state=0)
    values, deviations = model.fit(X[:200], NOISY[:200]).predict(X[200:], return_std=True)
    assert_array_equal(values, model.predict(X[200:]))
    assert model.noise_std_ == pytest.approx(10, rel=0.15)
    assert np.mean(abs(values - NOISY[200:]) < 2 * deviations) == pytest.approx(0.95, abs=0.04)
    assert model.predict([[15, 200]], return_std=True)[1] > deviations.max()
    model.coefs_[0] *= 2
    with pytest.raises(InputError, match="bayes"):
        model.predict(X, return_std=True)
