"""The engine's values against NumPy and SciPy, and its gradients against finite differences."""

import numpy as np
import pytest
from scipy import sparse, special

from ranvier.engine.codes import Activation, Loss, Rule
from ranvier.engine.examples import Examples, Inputs
from ranvier.engine.runner import Evaluator, Optimiser, Update
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture, Network


def cut_logistic(z):
    return np.where(abs(z) > 15, z > 0, special.expit(z))


def smoothed(targets, n_classes):
    return (1 - PARAMETER) * targets + PARAMETER / n_classes


ACTIVATIONS = {
    "identity": lambda z: z,
    "logistic": special.expit,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "selu": lambda z: 1.0507009873554805 * np.where(z > 0, z, 1.6732632423543772 * np.expm1(z.clip(max=0))),
    "gelu": lambda z: z * special.ndtr(z),
    "mish": lambda z: z * np.tanh(np.logaddexp(0, z)),
    "cut_logistic": cut_logistic,
    "step": lambda z: np.heaviside(z, 0),
}
PARAMETER = 0.3
LOSSES = {
    "softmax": lambda z, t: (
        -smoothed(t == np.arange(z.shape[1]), z.shape[1]) * special.log_softmax(z, axis=1)
    ),
    "softmax_counts": lambda z, t: -t * special.log_softmax(z, axis=1),
    "logistic": lambda z, t: (
        -smoothed(t, 2) * special.log_expit(z) - smoothed(1 - t, 2) * special.log_expit(-z)
    ),
    "cut_entropy": lambda z, t: (
        special.rel_entr(t, special.expit(z)) + special.rel_entr(1 - t, special.expit(-z))
    ),
    "squared_error": lambda z, t: (z - t) ** 2 / 2,
    "logistic_squared": lambda z, t: (special.expit(z) - t) ** 2 / 2,
    "cut_squared": lambda z, t: (cut_logistic(z) - t) ** 2 / 2,
    "absolute_error": lambda z, t: abs(z - t),
    "huber": lambda z, t: special.huber(PARAMETER, z - t),
    "quantile": lambda z, t: np.maximum(PARAMETER * (t - z), (PARAMETER - 1) * (t - z)),
    "poisson": lambda z, t: special.kl_div(t, np.exp(z)),
    "linear": lambda z, t: z * t,
}


def by_hand(network, X):
    parts, values = network.architecture.split(network.weights.astype(float)), X
    for depth, layer in enumerate(network.architecture.layers):
        values = values @ parts.weights[depth] + parts.biases[depth]
        if parts.skips and depth == len(parts.weights) - 1:
            values = values + X @ parts.skips[0]
        values = ACTIVATIONS[layer.activation](values)
    return values


def as_inputs(X, compressed):
    if not compressed:
        return Inputs.dense(X)
    matrix = sparse.csr_array(X)
    return Inputs(X.shape, matrix.data, matrix.indices, matrix.indptr.astype(np.int64))


def setting(sizes, activation, loss, n_rows, dtype=np.float64, compressed=False, skip=False):
    random = np.random.default_rng(0)
    layers = (*(Dense(units, activation) for units in sizes[1:-1]), Dense(sizes[-1]))
    architecture = Architecture(sizes[0], layers, skip)
    weights = random.normal(size=architecture.n_weights) / np.sqrt(max(sizes))
    X = (random.normal(size=(n_rows, sizes[0])) * (random.random((n_rows, sizes[0])) < 0.4)).astype(dtype)
    targets = random.random((n_rows, sizes[-1])).round(1)
    if loss == "softmax":
        targets = random.integers(sizes[-1], size=(n_rows, 1))
    elif loss != "softmax_counts":
        targets[random.random(targets.shape) < 0.2] = np.nan
    row_weights = random.uniform(0.5, 2, n_rows).astype(dtype)
    examples = Examples(as_inputs(X, compressed), targets.astype(dtype), Loss[loss], PARAMETER, row_weights)

    def total(flat):
        losses = LOSSES[loss](by_hand(Network(architecture, flat), X), examples.targets.astype(float))
        return np.nansum(losses, axis=1) @ row_weights

    return Network(architecture, weights.astype(dtype)), examples, total


def engine_gradient(network, examples):
    optimiser = Optimiser(network.plan, examples, Update(Rule.accumulate))
    return optimiser.gradient(network.weights, np.arange(examples.inputs.shape[0]))


def test_every_choice_has_an_oracle():
    assert (set(ACTIVATIONS), set(LOSSES)) == (set(Activation.__members__), set(Loss.__members__))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_each_activation_and_loss(activation, loss):
    network, examples, total = setting((3, 5, 4, 3), activation, loss, n_rows=21)
    value, gradient = engine_gradient(network, examples)
    flat, steps = network.weights, 1e-6 * np.eye(network.weights.size)
    assert value == pytest.approx(total(flat), rel=1e-12)
    differences = [(total(flat + step) - total(flat - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient, differences, atol=1e-6)

    single, examples, _ = setting((3, 5, 4, 3), activation, loss, n_rows=21, dtype=np.float32)
    single_value, single_gradient = engine_gradient(single, examples)
    assert single_value == pytest.approx(value, rel=1e-5)
    np.testing.assert_allclose(single_gradient, gradient, atol=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_any_shape(seed):
    """Sizes fall on each side of every tile, vector and block length."""
    random = np.random.default_rng(seed)
    choices = [1, 2, 3, 7, 8, 15, 16, 17, 33, 47, 49, 64, 65, 128, 130, 200, 256, 300, 500]
    sizes = tuple(random.choice(choices, random.integers(2, 6)).tolist())
    dtype, tolerance = ((np.float64, 1e-6), (np.float32, 2e-3))[seed % 2]
    n_rows = int(random.choice([1, 5, 8, 23, 200, 777]))
    network, examples, total = setting(
        sizes, "tanh", "squared_error", n_rows, dtype, seed % 4 > 1, seed % 3 == 0
    )
    value, gradient = engine_gradient(network, examples)
    flat = network.weights.astype(float)
    assert value == pytest.approx(total(flat), rel=tolerance)
    for direction in random.normal(size=(3, flat.size)):
        slope = (total(flat + 1e-7 * direction) - total(flat - 1e-7 * direction)) / 2e-7
        size = 1 + float(np.linalg.norm(gradient))
        assert gradient @ direction == pytest.approx(slope, abs=tolerance * size)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_are_accurate_over_the_whole_range(activation, dtype):
    magnitudes = np.concatenate([np.logspace(-20, 20, 400), np.linspace(0, 30, 2000)])
    z = np.concatenate([magnitudes, -magnitudes]).astype(dtype)[:, None]
    network = Network(Architecture(1, (Dense(1, activation),)), np.array([1, 0], dtype))
    precision = 16 * np.finfo(dtype).eps
    # GELU's lower tail is right to a few digits less.
    floor = precision if activation == "gelu" else 1e-15
    np.testing.assert_allclose(network.outputs(Inputs.dense(z)), by_hand(network, z), precision, floor)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_no_activation_hides_a_nan(activation):
    network = Network(Architecture(1, (Dense(1, activation),)), np.array([np.nan, 0]))
    assert np.isnan(network.outputs(Inputs.dense(np.ones((1, 1))))).all()


@pytest.mark.parametrize("loss", ["softmax", "logistic"])
def test_log_loss_survives_huge_scores(loss):
    network = Network(Architecture(1, (Dense(2),)), np.array([1e4, -1e4, 0, 0], np.float32))
    targets = np.array([[1]] if loss == "softmax" else [[0, 0]], np.float32)
    examples = Examples(Inputs.dense(np.ones((1, 1), np.float32)), targets, Loss[loss])
    _, losses = Evaluator(network.plan, examples)(network.padded, np.arange(1))
    assert losses[0] == pytest.approx(2e4 if loss == "softmax" else 1e4)


def test_the_jacobian_matches_finite_differences():
    network, examples, _ = setting((4, 6, 5, 2), "mish", "linear", n_rows=9, skip=True)
    X, directions = examples.inputs.take(np.arange(9)), np.random.default_rng(1).normal(size=(9, 2))

    def along(flat):
        return (by_hand(network.with_weights(flat), X) * directions).sum(axis=1)

    steps = 1e-6 * np.eye(network.weights.size)
    differences = [(along(network.weights + step) - along(network.weights - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(network.jacobian(X, directions), differences, atol=1e-8)


def test_shapes_are_checked_before_the_engine_sees_them():
    network, examples, _ = setting((3, 4), "tanh", "softmax", n_rows=5)
    with pytest.raises(ValueError, match="takes 3 inputs"):
        network.outputs(Inputs.dense(np.zeros((5, 4))))
    with pytest.raises(ValueError, match="do not make a matrix"):
        network.outputs(Inputs((1000, 3), np.zeros(3)))
    with pytest.raises(ValueError, match="do not make a matrix"):
        network.outputs(as_inputs(np.eye(4), compressed=True)._replace(shape=(4, 3)))
    for row in (-1, 5):
        with pytest.raises(ValueError, match="row numbers"):
            Evaluator(network.plan, examples)(network.padded, np.array([row]))
    with pytest.raises(ValueError, match="Class numbers"):
        engine_gradient(network, examples._replace(targets=np.full((5, 1), 4.0)))
    with pytest.raises(ValueError, match="Targets must have shape"):
        engine_gradient(network, examples._replace(loss=Loss.huber))
