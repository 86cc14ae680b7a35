"""The automatic choices."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, make_classification
from sklearn.linear_model import RidgeCV
from sklearn.metrics import f1_score

from ranvier import DataWarning, MLPClassifier, MLPRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-2, 2, (2000, 2))
SMOOTH = np.sin(2 * X[:, 0]) * X[:, 1]


@pytest.mark.parametrize(
    ("rows", "parameters", "solver"),
    [
        (10, {"activation": "tanh"}, "lbfgs"),
        (100, {}, "lbfgs"),
        (2000, {}, "adamw"),
        (2000, {"activation": "tanh"}, "bayes"),
        (2000, {"activation": "tanh", "alpha": 0.1}, "lm"),
        (2000, {"activation": "tanh", "hidden_layer_sizes": (40, 40)}, "adamw"),
        (2000, {"activation": "tanh", "loss": "huber"}, "adamw"),
        (100, {"line_search": "exact"}, "gd"),
        (100, {"momentum": 0.9}, "sgd"),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_solver_follows_rows_weights_and_options(rows, parameters, solver):
    assert MLPRegressor(max_iter=2, **parameters).fit(X[:rows], SMOOTH[:rows]).solver_ == solver


@pytest.mark.parametrize("solver", ["adam", "adamw", "lbfgs", "lm"])
def test_tiny_sample_weights_do_not_let_the_default_penalty_take_over(solver):
    model = MLPRegressor(activation="tanh", solver=solver, random_state=0).fit(
        X[:400], SMOOTH[:400], np.full(400, 1e-8)
    )
    assert model.score(X[400:], SMOOTH[400:]) > 0.9


@pytest.mark.parametrize("parameters", [{}, {"batch_size": 16}])
@pytest.mark.parametrize("rows", [60, 200, 1000])
def test_coin_flips_do_not_make_a_confident_model(rows, parameters):
    flips = np.random.default_rng(1).integers(2, size=2000)
    model = MLPClassifier(random_state=0, **parameters).fit(X[:rows], flips[:rows])
    assert -model.predict_log_proba(X[1000:])[np.arange(1000), flips[1000:]].mean() < 0.85


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pl.DataFrame])
def test_copies_of_training_rows_are_not_what_training_stops_by(form):
    noisy = X[:400, 0] + np.random.default_rng(1).normal(0, X[:, 0].std(), 400)  # R² can reach 0.5
    rows = np.column_stack([X[:400], np.random.default_rng(2).normal(size=(400, 6))])
    model = MLPRegressor(random_state=0).fit(form(np.tile(rows, (3, 1))), np.tile(noisy, 3))
    assert model.best_validation_score_ < 0.7


@pytest.mark.parametrize("solver", ["auto", "lm"])
def test_no_pattern_of_a_lookup_table_is_held_out_whole(solver):
    rows = np.tile(np.arange(32)[:, None] >> np.arange(5) & 1, (20, 1))
    answers = np.tile(np.random.default_rng(0).normal(size=32), 20)
    assert MLPRegressor(solver=solver, random_state=0).fit(rows, answers).score(rows, answers) > 0.95


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("rows", [100, 200, 299, 300])
def test_a_small_noisy_table_is_not_overfitted(rows, activation):
    inputs, target = load_diabetes(return_X_y=True)
    model = MLPRegressor(activation=activation, random_state=0).fit(inputs[:rows], target[:rows])
    linear = RidgeCV().fit(inputs[:rows], target[:rows])
    assert model.score(inputs[330:], target[330:]) > linear.score(inputs[330:], target[330:]) - 0.1


def test_the_penalty_is_weak_without_noise_and_stands_through_a_warm_start():
    noisy = SMOOTH[:150] + np.random.default_rng(1).normal(0, 2, 150)
    model = MLPRegressor(random_state=0, warm_start=True)
    found = model.fit(X[:150], noisy).alpha_
    assert found >= 30 * MLPRegressor(random_state=0).fit(X[:150], SMOOTH[:150]).alpha_
    assert model.fit(X[:150], noisy).alpha_ == found


def test_a_rare_class_is_learned():
    scores = []
    for seed in range(1, 6):
        inputs, labels = make_classification(6000, 20, weights=[0.98], flip_y=0, random_state=seed)
        predicted = MLPClassifier(random_state=0).fit(inputs[:1800], labels[:1800]).predict(inputs[1800:])
        scores.append(f1_score(labels[1800:], predicted))
    assert np.mean(scores) > 0.45


@pytest.mark.parametrize("form", [np.asarray, pl.DataFrame])
@pytest.mark.parametrize("count", [1, 30])
def test_a_wild_value_does_not_silence_its_column(count, form):
    inputs = X[:1000].copy()
    inputs[:count, 0], inputs[500, 0] = 999999, np.nan
    with pytest.warns(DataWarning, match=rf"999999, far from all its others, in {count} of 1,000 rows"):
        model = MLPClassifier(random_state=0).fit(form(inputs), X[:1000, 0] > 0)
    assert model.score(form(X[1000:]), X[1000:, 0] > 0) > 0.95
    assert inputs[0, 0] == 999999


@pytest.mark.filterwarnings("error")
def test_a_heavy_tail_is_left_as_it_is():
    sizes = np.random.default_rng(0).lognormal(0, 3, (1000, 1))
    assert MLPRegressor(random_state=0).fit(sizes, sizes[:, 0]).score(sizes, sizes[:, 0]) > 0.95
