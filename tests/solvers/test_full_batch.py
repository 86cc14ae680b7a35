"""The full-batch solvers against closed forms, SciPy and scikit-learn."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import least_squares
from sklearn.linear_model import BayesianRidge, LogisticRegression, PoissonRegressor, QuantileRegressor, Ridge

from ranvier import DivergenceError, InputError, MLPClassifier, MLPRegressor
from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples, Inputs
from ranvier.network.initialise import random_network
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture
from ranvier.solvers.gauss_newton import gauss_newton
from ranvier.solvers.objective import Objective
from ranvier.solvers.problem import Problem, Sample

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SOLVERS = ["lbfgs", "lm", "bfgs", "gd", "newton", "anneal"]
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 3))
LINEAR = X @ [1, -2, 0.5] + 1 + RANDOM.normal(size=120)
CLASSES = np.digitize(LINEAR, [0, 2])
WEIGHTS = RANDOM.uniform(0.5, 3, 120)
CURVED = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2
CONVEX = {"hidden_layer_sizes": (), "scale": False, "tol": 1e-10, "random_state": 0}
SMALL = {"hidden_layer_sizes": (6,), "activation": "tanh", "random_state": 0}


@pytest.mark.parametrize("solver", SOLVERS)
def test_with_no_hidden_layer_each_solver_finds_the_known_optimum(solver):
    ridge = MLPRegressor(solver=solver, alpha=7, **CONVEX).fit(X, LINEAR, WEIGHTS)
    np.testing.assert_allclose(ridge.predict(X), Ridge(7).fit(X, LINEAR, WEIGHTS).predict(X), atol=1e-3)
    for y in (CLASSES, CLASSES > 0):
        ours = MLPClassifier(solver=solver, alpha=2, **CONVEX).fit(X, y, WEIGHTS)
        theirs = LogisticRegression(C=1 / 2, tol=1e-10).fit(X, y, WEIGHTS)
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)


def test_lm_on_losses_other_than_squares():
    counts = np.random.default_rng(1).poisson(np.exp(LINEAR / 3))
    ours = MLPRegressor("poisson", solver="lm", alpha=0, **CONVEX).fit(X, counts)
    np.testing.assert_allclose(
        ours.predict(X), PoissonRegressor(alpha=0, tol=1e-9).fit(X, counts).predict(X), 1e-4
    )
    ours = MLPRegressor("quantile", quantile=0.8, solver="lm", alpha=0, **CONVEX).fit(X, LINEAR)
    np.testing.assert_allclose(
        ours.predict(X), QuantileRegressor(quantile=0.8, alpha=0).fit(X, LINEAR).predict(X), atol=0.05
    )
    ours = MLPRegressor("huber", solver="lm", alpha=0, **CONVEX).fit(X, LINEAR)
    theirs = least_squares(lambda w: X @ w[:3] + w[3] - LINEAR, np.zeros(4), loss="huber").x
    np.testing.assert_allclose(ours.coefs_[0][:, 0], theirs[:3], atol=1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_each_records_a_falling_curve_and_why_it_stopped(solver):
    model = MLPRegressor(solver=solver, max_iter=40, **SMALL).fit(X, CURVED)
    assert len(model.loss_curve_) == model.n_iter_ == 40
    assert all(after <= before for before, after in pairwise(model.loss_curve_))
    assert model.loss_curve_[-1] < 0.8 * model.loss_curve_[0]
    assert "max_iter=40" in model.stop_reason_


@pytest.mark.parametrize("solver", [*SOLVERS, "bayes"])
def test_a_constant_target_or_two_rows_do_no_harm(solver):
    model = MLPRegressor(solver=solver, max_iter=60, **SMALL)
    np.testing.assert_allclose(model.fit(X, np.full(120, 14.62)).predict(X), 14.62)
    assert np.isfinite(model.fit(X[:2], [0, 1]).predict(X[:2])).all()


def test_lm_fits_a_deep_network_with_two_outputs_almost_exactly():
    x = np.linspace(-2, 2, 80)[:, None]
    y = np.hstack([np.sin(2 * x), x**2])
    model = MLPRegressor(hidden_layer_sizes=(6, 6), activation="tanh", solver="lm", alpha=0, random_state=0)
    assert abs(model.fit(x, y).predict(x) - y).max() < 1e-3


def problem_of(layers, loss, targets, skip=False):
    network = random_network(Architecture(3, layers, skip), np.dtype(float), np.random.default_rng(0))
    return Problem(network, Sample(Examples(Inputs.dense(X), targets, loss, 0, WEIGHTS), np.arange(120)))


@pytest.mark.parametrize(
    "loss", [Loss.softmax, Loss.softmax_counts, Loss.logistic, Loss.squared_error, Loss.poisson]
)
def test_gauss_newton_is_the_hessian_where_scores_are_linear_in_the_weights(loss):
    targets = CLASSES[:, None] * 1.0 if loss is Loss.softmax else np.random.default_rng(1).random((120, 3))
    if loss not in (Loss.softmax, Loss.softmax_counts):
        targets[::7, 1] = np.nan
    problem = problem_of((Dense(3),), loss, targets)
    matrix = gauss_newton(problem.network, problem.training, None) / WEIGHTS.sum()
    np.testing.assert_allclose(matrix, Objective(problem, 0).hessian(problem.network.weights), atol=1e-8)


def test_the_true_hessian_holds_the_terms_that_gauss_newton_drops():
    problem = problem_of((Dense(2, "tanh"), Dense(1)), Loss.squared_error, CURVED[:, None], skip=True)
    objective, flat = Objective(problem, 0.5), problem.network.weights
    hessian = objective.hessian(flat)
    for direction in np.random.default_rng(1).normal(size=(5, flat.size)):
        above, here, below = (objective.value(flat + step * direction) for step in (1e-4, 0, -1e-4))
        assert direction @ hessian @ direction == pytest.approx((above - 2 * here + below) / 1e-8, rel=1e-5)
    assert abs(hessian - gauss_newton(problem.network, problem.training, None) / WEIGHTS.sum()).max() > 0.01


def test_lm_needs_no_memory_for_a_jacobian_of_all_rows():
    rows = np.random.default_rng(0).normal(size=(100_000, 3))
    model = MLPRegressor(hidden_layer_sizes=(40,), solver="lm", max_iter=1, n_jobs=2).fit(X, LINEAR)
    tracemalloc.start()
    model.fit(rows, rows[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(rows) * model.n_weights_ / 8


@pytest.mark.parametrize("solver", ["lm", "bayes", "lbfgs", "bfgs"])
def test_threads_change_no_bit(solver):
    rows = np.random.default_rng(0).normal(size=(5000, 10))
    model = MLPRegressor(hidden_layer_sizes=(30,), solver=solver, max_iter=8, random_state=0)
    one, every = (
        model.set_params(n_jobs=n_jobs).fit(rows, np.sin(rows[:, 0])).predict(rows) for n_jobs in (1, -1)
    )
    np.testing.assert_array_equal(one, every)


def test_bayes_with_no_hidden_layer_is_bayesian_ridge():
    rows, y = X[:25], LINEAR[:25]
    with_ones = np.column_stack([X, np.ones(120)])
    flat_priors = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    theirs = BayesianRidge(fit_intercept=False, tol=1e-12, compute_score=True, **flat_priors).fit(
        with_ones[:25], y
    )
    ours = MLPRegressor(solver="bayes", **CONVEX).fit(rows, y)
    np.testing.assert_allclose(
        ours.predict(X, return_std=True), theirs.predict(with_ones, return_std=True), atol=1e-4
    )
    assert ours.noise_std_ == pytest.approx(theirs.alpha_**-0.5, rel=1e-4)
    assert ours.effective_parameters_ == pytest.approx(4 - theirs.lambda_ * np.trace(theirs.sigma_), rel=1e-4)
    assert ours.log_evidence_ == pytest.approx(theirs.scores_[-1], rel=1e-4)


def test_bayes_finds_each_noise_level_and_honest_error_bars():
    random, noise = np.random.default_rng(0), np.array([0.1, 15])
    x = random.uniform(-3, 3, (2300, 1))
    y = np.hstack([np.sin(x), 100 * np.cos(x)]) + noise * random.normal(size=(2300, 2))
    model = MLPRegressor(hidden_layer_sizes=(20,), activation="tanh", solver="bayes", random_state=0).fit(
        x[:300], y[:300]
    )
    np.testing.assert_allclose(model.noise_std_, noise, rtol=0.12)
    assert model.effective_parameters_ < model.n_weights_ / 3
    mean, deviation = model.predict(x[300:], return_std=True)
    np.testing.assert_allclose((abs(y[300:] - mean) < 1.96 * deviation).mean(axis=0), 0.95, atol=0.03)
    inside, outside = model.predict([[0], [7]], return_std=True)[1]
    assert (outside > 2 * inside).all()


def test_bayes_refuses_a_loss_that_is_no_likelihood():
    with pytest.raises(InputError, match="solver='lm'"):
        MLPRegressor("quantile", solver="bayes").fit(X, LINEAR)


def test_steepest_descent_takes_the_step_it_is_told_or_the_best_one():
    with_ones = np.column_stack([X, np.ones(120)])
    gradient = -with_ones.T @ LINEAR / 120
    best = gradient @ gradient / np.mean((with_ones @ gradient) ** 2)

    def after_one_step(**options):
        model = MLPRegressor.from_weights(
            [np.zeros((3, 1))], [[0]], solver="gd", alpha=0, max_iter=1, warm_start=True, **options
        )
        return np.append(model.fit(X, LINEAR).coefs_[0], model.intercepts_[0])

    np.testing.assert_allclose(after_one_step(line_search="fixed", learning_rate_init=0.03), -0.03 * gradient)
    np.testing.assert_allclose(after_one_step(line_search="exact"), -best * gradient, rtol=1e-6)
    with pytest.raises(DivergenceError, match="learning rate"):
        MLPRegressor(solver="gd", learning_rate_init=50, **SMALL).fit(X, CURVED)


@pytest.mark.parametrize("search", ["fixed", "exact", "loose"])
def test_steepest_descent_stops_on_the_gradients_norm(search):
    model = MLPRegressor(solver="gd", line_search=search, alpha=0, **CONVEX | {"tol": 1e-3}).fit(X, LINEAR)
    gradient = np.column_stack([X, np.ones(120)]).T @ (model.predict(X) - LINEAR) / 120
    assert np.linalg.norm(gradient) <= 1e-3
    assert "gradient's norm" in model.stop_reason_


def test_annealing_leaves_a_trap_that_holds_a_local_solver():
    corners, xor = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [0, 1, 1, 0]

    def score_from_zero_weights(solver):
        zeros = [np.zeros((2, 3)), np.zeros((3, 1))], [np.zeros(3), np.zeros(1)]
        model = MLPClassifier.from_weights(
            *zeros, activation="tanh", solver=solver, alpha=1e-3, warm_start=True, random_state=0
        )
        return model.fit(corners, xor).score(corners, xor)

    assert (score_from_zero_weights("lbfgs"), score_from_zero_weights("anneal")) == (0.5, 1)


def test_restarts_keep_the_best_whatever_the_threads():
    def fit(n_init, n_jobs=None):
        options = SMALL | {"hidden_layer_sizes": (3,), "random_state": 0}
        return MLPRegressor(solver="lm", max_iter=15, n_init=n_init, n_jobs=n_jobs, **options).fit(X, CURVED)

    losses = [fit(n_init).loss_ for n_init in (1, 2, 4, 12)]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0]
    np.testing.assert_array_equal(fit(12).predict(X), fit(12, n_jobs=1).predict(X))
