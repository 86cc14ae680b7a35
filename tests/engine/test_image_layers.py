"""Convolution and pooling against SciPy and NumPy, and their gradients against finite differences."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal, special

from ranvier.engine.codes import Loss, Rule
from ranvier.engine.examples import Examples, Inputs, Pixels
from ranvier.engine.runner import Optimiser, Update
from ranvier.errors import InputError
from ranvier.network.image_layers import AveragePool, Convolution, MaxPool
from ranvier.network.layers import Dense, Embedding
from ranvier.network.network import Architecture, Network
from ranvier.solvers import SOLVERS, solve
from ranvier.solvers.problem import Problem, Sample
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import Recipe

FUNCTIONS = {
    "identity": lambda z: z,
    "tanh": np.tanh,
    "relu": lambda z: z.clip(0),
    "gelu": lambda z: z * special.ndtr(z),
}
CASES = [
    ((12, 12, 1), [Convolution(6, 5, 1, 2, "relu"), MaxPool(), Convolution(16, 5, activation="tanh")]),
    ((9, 11, 3), [Convolution(12, 5, 2, 2, "tanh"), Convolution(12, 5, 2, 2, "tanh")]),
    ((7, 8, 2), [Convolution(70, 2, activation="gelu"), MaxPool(3, 2), Convolution(17, 1), AveragePool()]),
    ((9, 6, 17), [AveragePool(2, 1), Convolution(3, 2, 3, 3), MaxPool(1, 2), Convolution(1, 3, 1, 1)]),
    ((8, 7, 1), [Convolution(32, 3, 1, 1, "tanh"), AveragePool(3), Convolution(130, 2, 1, 1), MaxPool()]),
    ((6, 9, 1), [Convolution(1, 1), Convolution(2, 2, activation="tanh"), MaxPool(2, 1), MaxPool(2, 3)]),
    ((1, 1, 5), [Convolution(64, 3, 1, 1, "tanh"), Convolution(5, 2, 1, 1)]),
    ((15, 17, 2), [Convolution(2, 3, 1, 1), Convolution(1, 4), Convolution(3, 5, 2, 3, "tanh")]),
    ((16, 24, 1), [Convolution(2, 3, 1, 1), Convolution(1, 5, 1, 2), Convolution(2, 5, 2, 2, "tanh")]),
    ((4, 5, 3), [MaxPool()]),
    ((3, 2, 1), []),
]


def layers_by_hand(architecture, flat, values):
    for layer, matrices in architecture.by_layer(flat):
        if isinstance(layer, Dense):
            values = values.reshape(len(values), -1) @ matrices[0][:-1] + matrices[0][-1]
        else:
            size, stride, margin = layer.window
            values = np.pad(values, [(0, 0), (margin, margin), (margin, margin), (0, 0)])
            windows = sliding_window_view(values, (size, size), (1, 2))[:, ::stride, ::stride]
            if isinstance(layer, Convolution):
                filters = matrices[0][:-1].reshape(size, size, -1, layer.channels)
                values = np.tensordot(windows, filters, [(4, 5, 3), (0, 1, 2)]) + matrices[0][-1]
            else:
                values = (np.max if isinstance(layer, MaxPool) else np.mean)(windows, axis=(4, 5))
        yield (values := FUNCTIONS[getattr(layer, "activation", "identity")](values))


def setting(case, dtype, n_images=19):
    (shape, layers), random = CASES[case], np.random.default_rng(case)
    architecture = Architecture(math.prod(shape), (*layers, Dense(7, "tanh"), Dense(2)), image_shape=shape)
    flat = random.normal(size=architecture.n_weights)
    for matrix in architecture.matrices(flat):
        matrix /= np.sqrt(len(matrix))
    images = random.integers(256, size=(n_images, *shape)).astype(np.uint8 if case % 2 else dtype)
    pixels = Pixels(random.uniform(100, 150, shape[2]), random.uniform(0.01, 0.02, shape[2]))
    targets = random.normal(size=(n_images, 2)).astype(dtype)
    examples = Examples(Inputs.images(images, pixels), targets, Loss.squared_error)
    return Network(architecture, flat.astype(dtype)), examples, (images - pixels.centres) * pixels.factors


def test_a_convolution_is_scipys_correlation():
    random = np.random.default_rng(0)
    image, flat = random.normal(size=(6, 7, 2)), random.normal(size=19)
    network = Network(Architecture(84, (Convolution(1, 3),), image_shape=(6, 7, 2)), flat)
    expected = signal.correlate(image, flat[:-1].reshape(3, 3, 2), "valid") + flat[-1]
    np.testing.assert_allclose(network.outputs(Inputs.images(image[None]))[0], expected.ravel())


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 1e-3)])
@pytest.mark.parametrize("case", range(len(CASES)))
def test_values_and_gradients(case, dtype, tolerance):
    network, examples, images = setting(case, dtype)
    architecture, flat = network.architecture, network.weights.astype(float)
    found = [*network.hidden(examples.inputs), network.outputs(examples.inputs)]
    for values, expected in zip(found, layers_by_hand(architecture, flat, images), strict=True):
        np.testing.assert_allclose(values, expected.reshape(len(images), -1), atol=tolerance / 10)

    def total(flat):
        *_, outputs = layers_by_hand(architecture, flat, images)
        return ((outputs - examples.targets) ** 2).sum() / 2

    optimiser = Optimiser(network.plan, examples, Update(Rule.accumulate), batch=17)
    _, gradient = optimiser.gradient(flat, np.arange(len(images)))
    for matrix in range(len(architecture.shapes)):
        direction = np.zeros_like(flat)
        part = architecture.matrices(direction)[matrix]
        part[:] = np.random.default_rng(matrix).normal(size=part.shape)
        slope = (total(flat + 1e-7 * direction) - total(flat - 1e-7 * direction)) / 2e-7
        size = 1 + np.linalg.norm(gradient * direction)
        assert gradient @ direction == pytest.approx(slope, abs=tolerance * size)


@pytest.mark.parametrize("case", [0, 2, 4])
def test_steps_follow_the_gradient_and_spare_the_biases(case):
    network, examples, images = setting(case, np.float64, n_images=300)
    rows, expected = np.arange(len(images)), network.weights
    for _ in range(3):
        _, gradient = Optimiser(network.plan, examples, Update(Rule.accumulate)).gradient(expected, rows)
        expected = expected - 0.1 * (gradient + 5 * expected * network.architecture.penalised()) / rows.size
    optimiser = Optimiser(network.plan, examples, Update(Rule.momentum, penalty=5), rows.size)
    optimiser.load(network.weights)
    optimiser.train(np.tile(rows, 3), np.full(3, 0.1), 0, 0)
    np.testing.assert_allclose(network.plan.flatten(optimiser.planes[0]), expected, atol=1e-12)


@pytest.mark.parametrize("batch", [30, 600])
def test_threads_do_not_change_the_weights_under_dropout_and_distortion(batch):
    network, examples, images = setting(0, np.float32, n_images=1190)
    first, pooling, *later = network.architecture.layers
    architecture = replace(network.architecture, layers=(first, replace(pooling, dropout=0.2), *later))

    def train(n_jobs, architecture=architecture, distortion=(0.1, 10, 0.1, 0.05, 1)):
        inputs = examples.inputs._replace(pixels=examples.inputs.pixels._replace(distortion=distortion))
        plan, update = architecture.plan(network.dtype), Update(Rule.adam, 0, 0.9, 0.95, 1e-8, 0.1)
        optimiser = Optimiser(plan, examples._replace(inputs=inputs), update, batch, n_jobs)
        optimiser.load(network.weights)
        optimiser.train(np.arange(len(images)), np.full(-(-len(images) // batch), 0.01), 0, 0)
        return plan.flatten(optimiser.planes[0])

    np.testing.assert_array_equal(alone := train(1), train(2))
    assert not np.allclose(alone, train(1, distortion=()))
    assert not np.allclose(alone, train(1, network.architecture))


@pytest.mark.parametrize("solver", SOLVERS)
def test_each_solver_lowers_the_loss_or_says_that_it_cannot(solver):
    network, examples, images = setting(5, np.float64)
    problem = Problem(network, Sample(examples, np.arange(len(images))))
    if solver in ("lm", "bayes", "newton"):
        with pytest.raises(InputError, match=f"{solver} cannot train a network that takes images"):
            solve(problem, Recipe(solver, 5), Progress(0))
    else:
        trained = solve(problem, Recipe(solver, 5, rate=0.01), Progress(0))
        assert problem.training.loss(trained) < problem.training.loss(network)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Convolution(0), "channels must be a whole number"),
        (lambda: Convolution(1, stride=0), "stride must be"),
        (lambda: Convolution(1, padding=-1), "padding must be"),
        (lambda: MaxPool(2.0), "size must be"),
        (lambda: AveragePool(2, 0), "stride must be"),
        (lambda: Architecture(9, (Convolution(1),)), "take images"),
        (lambda: Architecture(9, (Dense(1),), image_shape=(3, 4, 1)), "do not make 9 inputs"),
        (lambda: Architecture(9, (Dense(1),), image_shape=(-3, -3, 1)), "do not make 9 inputs"),
        (lambda: Architecture(9, (Dense(9), MaxPool()), image_shape=(3, 3, 1)), "before all dense"),
        (lambda: Architecture(9, (MaxPool(4),), image_shape=(3, 3, 1)), "does not fit the 3 by 3"),
        (lambda: Architecture(9, (Dense(2), Dense(1)), True, (3, 3, 1)), "no skip"),
        (lambda: Architecture(9, (Embedding((0,)), Dense(1)), False, (3, 3, 1)), "no embedding"),
        (lambda: Architecture(1, (Convolution(1, 1, 10**6, 10**5),), False, (1, 1, 1)), "values in the maps"),
        (lambda: Architecture(10**6, (MaxPool(500, 1),), False, (1000, 1000, 1)), "multiplications"),
    ],
)
def test_layers_that_would_overrun_the_engine_are_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
