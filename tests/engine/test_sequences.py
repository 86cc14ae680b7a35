"""The recurrent kernels, against a plain NumPy cell and finite differences."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, log_softmax

from ranvier.engine import sequence_sweeper
from ranvier.engine.codes import Loss, Rule
from ranvier.engine.examples import Examples, Inputs, Sequences
from ranvier.engine.runner import Evaluator, Optimiser, Update
from ranvier.network.layers import Dense, Recurrent
from ranvier.network.network import Architecture, Network

N_OUTPUTS = 3


def setting(
    cell, sizes=(5,), last_only=False, n=7, longest=9, width=4, dtype=np.float64, skip=False, noise=0.0
):
    random = np.random.default_rng(0)
    layers = [
        Recurrent(units, cell, last_only and depth == len(sizes), noise)
        for depth, units in enumerate(sizes, 1)
    ]
    architecture = Architecture(width, (*layers, Dense(N_OUTPUTS)), skip)
    weights = random.normal(0, max(sizes) ** -0.5, architecture.n_weights).astype(dtype)
    bounds = np.append(0, random.integers(int(last_only), longest + 1, n).cumsum())
    steps = (random.normal(size=(bounds[-1], width)) * (random.random((bounds[-1], width)) < 0.7)).astype(
        dtype
    )
    answers = n if last_only else bounds[-1]
    targets = random.integers(N_OUTPUTS, size=(answers, 1)).astype(dtype)
    inputs = Inputs.dense(steps)._replace(sequences=Sequences(bounds))
    return Network(architecture, weights), Examples(
        inputs, targets, Loss.softmax, 0, random.random(answers).astype(dtype)
    )


def with_sequences(examples, **fields):
    inputs = examples.inputs
    return examples._replace(inputs=inputs._replace(sequences=inputs.sequences._replace(**fields)))


def run_cell(layer, matrices, below, state):
    (into, back), states = matrices, []
    for step in below:
        sums = step @ into[:-1] + into[-1]
        if layer.cell == "elman":
            state = np.tanh(sums + state @ back)
        else:
            mine, carried = np.split(sums, 3), np.split(state @ back[:-1] + back[-1], 3)
            reset, update = expit(mine[0] + carried[0]), expit(mine[1] + carried[1])
            state = (1 - update) * np.tanh(mine[2] + reset * carried[2]) + update * state
        states.append(state)
    return np.reshape(states, (-1, layer.units))


def plain_outputs(architecture, weights, inputs, starts=None):
    """One sequence at a time, one step at a time. `starts` are the first layer's first states."""
    *cells, (_, (out,)) = architecture.by_layer(weights)
    results = []
    for number, steps in enumerate(np.split(inputs.matrix(), inputs.sequences.bounds[1:-1])):
        values = steps
        for layer, matrices in cells:
            values = run_cell(
                layer, matrices, values, np.zeros(layer.units) if starts is None else starts[number]
            )
        scores = (
            values @ out[:-1]
            + out[-1]
            + (steps @ architecture.matrices(weights)[-1] if architecture.skip else 0)
        )
        results.append(scores[-1:] if layer.last_only else scores)
    return np.vstack(results)


def plain_loss(architecture, weights, examples, starts=None):
    logarithms = log_softmax(plain_outputs(architecture, weights, examples.inputs, starts), axis=1)
    return -examples.weights @ np.take_along_axis(logarithms, examples.targets.astype(int), 1)[:, 0]


def gradient_of(network, examples, batch=None):
    optimiser = Optimiser(network.plan, examples, Update(Rule.accumulate), batch)
    return optimiser.gradient(network.weights, np.arange(examples.inputs.n_examples))


def assert_is_gradient(gradient, network, loss):
    """Along a random direction in each matrix, and in each last row, which may hold biases."""
    random, architecture = np.random.default_rng(1), network.architecture
    for number in range(len(architecture.shapes)):
        for rows in (slice(None), slice(-1, None)):
            direction = np.zeros(gradient.size)
            part = architecture.matrices(direction)[number][rows]
            part[:] = random.normal(size=part.shape) / np.sqrt(part.size)
            slope = (
                loss(network.weights + 1e-5 * direction) - loss(network.weights - 1e-5 * direction)
            ) / 2e-5
            assert gradient @ direction == pytest.approx(slope, rel=1e-6, abs=1e-7)


cells = pytest.mark.parametrize("cell", ["elman", "gru"])
endings = pytest.mark.parametrize("last_only", [False, True])


@cells
@endings
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sizes", [(1,), (5,), (32,), (19, 7)])
def test_outputs_and_losses_are_those_of_a_plain_cell(cell, last_only, dtype, sizes):
    network, examples = (
        setting(cell, sizes, last_only, n=150, longest=40, dtype=dtype, skip=True)
        if sizes == (5,)
        else setting(cell, sizes, last_only, 20, 40, dtype=dtype)
    )
    expected = plain_outputs(network.architecture, network.weights, examples.inputs)
    tolerance = 1e4 * float(np.finfo(dtype).eps)
    np.testing.assert_allclose(network.outputs(examples.inputs), expected, atol=tolerance)
    losses = Evaluator(network.plan, examples).losses(network.padded, np.arange(examples.inputs.n_examples))
    assert losses.sum() == pytest.approx(
        plain_loss(network.architecture, network.weights, examples), tolerance
    )


@cells
@endings
@pytest.mark.parametrize(
    ("sizes", "n", "batch"),
    [((1,), 1, None), ((5,), 7, 1), ((16,), 40, 37), ((19, 7), 20, None), ((128,), 3, None)],
)
def test_the_gradient_matches_finite_differences(cell, last_only, sizes, n, batch):
    network, examples = setting(cell, sizes, last_only, n, skip=n == 7)
    loss, gradient = gradient_of(network, examples, batch)
    assert loss == pytest.approx(plain_loss(network.architecture, network.weights, examples))
    assert_is_gradient(gradient, network, lambda weights: plain_loss(network.architecture, weights, examples))


@cells
@endings
def test_compressed_steps_give_the_same_gradient(cell, last_only):
    network, examples = setting(cell, (6,), last_only, n=40, width=70, skip=True)
    matrix = sparse.csr_array(examples.inputs.matrix())
    compressed = examples.inputs._replace(
        values=matrix.data, indices=matrix.indices.astype(np.int32), starts=matrix.indptr.astype(np.int64)
    )
    np.testing.assert_allclose(
        gradient_of(network, examples._replace(inputs=compressed))[1],
        gradient_of(network, examples)[1],
        atol=1e-12,
    )


@cells
def test_a_delta_goes_back_no_further_than_its_reach(cell):
    network, examples = setting(cell, last_only=True, longest=12)
    architecture, bounds = network.architecture, examples.inputs.sequences.bounds
    sequences = np.split(examples.inputs.matrix(), bounds[1:-1])
    layer, matrices = architecture.by_layer(network.weights)[0]
    starts = [
        np.vstack([np.zeros(5), run_cell(layer, matrices, steps[:-3], np.zeros(5))])[-1]
        for steps in sequences
    ]
    ends = [steps[-3:] for steps in sequences]
    inputs = Inputs.dense(np.vstack(ends))._replace(sequences=Sequences(np.cumsum([0, *map(len, ends)])))
    gradient = gradient_of(network, with_sequences(examples, reach=3))[1]
    assert_is_gradient(
        gradient,
        network,
        lambda weights: plain_loss(architecture, weights, examples._replace(inputs=inputs), starts),
    )


@cells
def test_pieces_start_as_the_piece_before_them_ended(cell):
    network, examples = setting(cell, (5, 3), n=4, longest=20)
    whole = with_sequences(examples, bounds=examples.inputs.sequences.bounds[[0, 3, 4]])
    pieces = with_sequences(examples, continued=np.array([True, True, False, False]))
    evaluate, expected = Evaluator(network.plan, pieces), network.outputs(whole.inputs)
    first, _, third = (evaluate(network.padded, np.arange(4))[0] for _ in range(3))
    assert not np.allclose(first, expected)
    np.testing.assert_allclose(third, expected, atol=1e-12)


@cells
def test_the_gradient_is_exact_for_the_noise_drawn_and_predictions_have_none(cell):
    network, examples = setting(cell, n=20, noise=0.3)
    optimiser = Optimiser(network.plan, examples, Update(Rule.accumulate), 20)

    def loss(weights):
        optimiser.load(weights)
        return optimiser.train(np.arange(20), np.zeros(1), 0, seed=5).sum()

    assert loss(network.weights) != pytest.approx(plain_loss(network.architecture, network.weights, examples))
    assert_is_gradient(network.plan.flatten(optimiser.planes[1]), network, loss)
    expected = plain_outputs(network.architecture, network.weights, examples.inputs)
    np.testing.assert_allclose(network.outputs(examples.inputs), expected, atol=1e-12)


def train(network, examples, update, batch, epochs=1, n_jobs=None):
    optimiser, n = Optimiser(network.plan, examples, update, batch, n_jobs), examples.inputs.n_examples
    optimiser.load(network.weights)
    rates = np.full(-(-n // batch), 0.01)
    losses = [optimiser.train(np.arange(n), rates, epoch * rates.size, 0) for epoch in range(epochs)]
    return network.plan.flatten(optimiser.planes[0]), losses[-1]


@cells
@pytest.mark.parametrize("units", [5, 128])  # Rows of 128 have padding beyond their last vector.
@pytest.mark.parametrize("clip", [0, 0.05, 100])
def test_steps_are_those_of_adamw_on_the_clipped_gradient(cell, units, clip):
    network, examples = setting(cell, (units,), n=40)
    weights, mean, square = network.weights, 0, 0
    for step in (1, 2, 3):
        gradient = gradient_of(network.with_weights(weights), examples)[1] / 40
        gradient *= min(1, (clip or np.inf) / np.linalg.norm(gradient))
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        change = np.sqrt(1 - 0.99**step) / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-3)
        weights = weights - 0.01 * (change + 0.3 * weights * network.architecture.penalised())
    update = Update(Rule.adam, 0, 0.9, 0.99, 1e-3, weight_decay=0.3, clip=clip)
    np.testing.assert_allclose(train(network, examples, update, 40, 3)[0], weights, atol=1e-10)


@endings
@pytest.mark.parametrize(("threads", "cost_per_call"), [(2, 1e9), (5, 1e9), (3, 1)])
def test_threads_change_no_bit_and_short_calls_only_the_rounding(
    force_threads, monkeypatch, last_only, threads, cost_per_call
):
    network, examples = setting("gru", (9,), last_only, n=400, longest=20, dtype=np.float32, noise=0.2)
    arguments = (
        network,
        with_sequences(examples, reach=8),
        Update(Rule.adam, 0, 0.9, 0.99, 1e-8, clip=0.1),
        150,
        2,
    )
    in_long_calls = train(*arguments, n_jobs=1)
    monkeypatch.setattr(sequence_sweeper, "COST_PER_CALL", cost_per_call)
    alone = train(*arguments, n_jobs=1)
    np.testing.assert_allclose(alone[0], in_long_calls[0], atol=1e-5)
    force_threads(threads)
    for ours, theirs in zip(alone, train(*arguments), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    "fields",
    [
        {"bounds": np.array([0, 999])},
        {"bounds": np.array([0, 40, 0, 0])},
        {"continued": np.ones(7, bool)},
        {"states": np.zeros((7, 4))},
    ],
)
def test_sequences_that_would_be_read_out_of_bounds_are_refused(fields):
    network, examples = setting("gru")
    with pytest.raises(ValueError, match=r"divide up|states must"):
        network.outputs(with_sequences(examples, **fields).inputs)
