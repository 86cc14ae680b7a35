"""Training steps: the update rules, dropout, shuffling and threads."""

import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse, stats

from ranvier.engine import sweeper, team, trial
from ranvier.engine.codes import Loss, Rule
from ranvier.engine.examples import Examples, Inputs
from ranvier.engine.host import TRIPLE
from ranvier.engine.randomness import shuffled
from ranvier.engine.runner import Optimiser, Update
from ranvier.network.initialise import random_network
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture, Network


def setting(sizes, n_rows, dtype, dropout=0.0, compressed=False):
    random = np.random.default_rng(0)
    layers = (*(Dense(units, "tanh", dropout) for units in sizes[1:-1]), Dense(sizes[-1]))
    network = random_network(Architecture(sizes[0], layers, skip=True), np.dtype(dtype), random)
    X = (random.normal(size=(n_rows, sizes[0])) * (random.random((n_rows, sizes[0])) < 0.3)).astype(dtype)
    matrix = sparse.csr_array(X)
    inputs = Inputs(X.shape, matrix.data, matrix.indices, matrix.indptr.astype(np.int64))
    targets = random.integers(sizes[-1], size=(n_rows, 1)).astype(dtype)
    return network, Examples(inputs if compressed else Inputs.dense(X), targets, Loss.softmax)


def train(network, examples, update, batch, rates, frozen=None):
    optimiser = Optimiser(network.plan, examples, update, batch)
    optimiser.load(network.weights)
    if frozen is not None:
        optimiser.set_paces(~frozen)
    losses = optimiser.train(np.arange(examples.inputs.shape[0]), rates, first_step=0, seed=7)
    return network.plan.flatten(optimiser.planes[0]), losses


@pytest.mark.parametrize("batch", [1, 7, 30])
@pytest.mark.parametrize("rule", [Rule.momentum, Rule.nesterov, Rule.adam])
def test_rules_follow_their_formulas(rule, batch):
    network, examples = setting((5, 19, 9, 3), 30, np.float64)
    starts = range(0, 30, batch)
    rates = np.linspace(0.05, 0.01, len(starts))
    free = np.arange(network.weights.size) % 5 > 0
    trained, _ = train(network, examples, Update(rule, 0.2, 0.8, 0.9, 1e-6, 0.3), batch, rates, ~free)

    gradients = Optimiser(network.plan, examples, Update(Rule.accumulate))
    weights, penalised, mean, square = network.weights, network.architecture.penalised(), 0, 0
    for count, (start, rate) in enumerate(zip(starts, rates, strict=True), 1):
        rows = np.arange(start, min(start + batch, 30))
        gradient = (gradients.gradient(weights, rows)[1] + 0.2 * weights * penalised) / rows.size
        if rule is Rule.adam:
            mean, square = 0.8 * mean + 0.2 * gradient, 0.9 * square + 0.1 * gradient**2
            step = rate * np.sqrt(1 - 0.9**count) / (1 - 0.8**count) * mean / (np.sqrt(square) + 1e-6)
        else:
            mean = 0.8 * mean + rate * gradient
            step = mean if rule is Rule.momentum else 0.8 * mean + rate * gradient
        weights = weights - free * (step + 0.3 * rate * weights * penalised)
    np.testing.assert_allclose(trained, weights, atol=1e-10)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("inputs", [130, 900])
@pytest.mark.parametrize("threads", [2, 3, 7])
def test_any_number_of_threads_gives_the_same_bits(force_threads, monkeypatch, inputs, threads, compressed):
    network, examples = setting((inputs, 70, 33, 5), 1000, np.float32, 0.2, compressed)
    arguments = network, examples, Update(Rule.adam, 0.01, 0.9, 0.99, 1e-8), 37, np.full(28, 0.01)
    monkeypatch.setattr(sweeper, "thread_limit", lambda _: 1)
    alone = train(*arguments)
    force_threads(threads)
    for ours, theirs in zip(alone, train(*arguments), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert any(thread.name.startswith("ranvier") for thread in threading.enumerate())


def test_skipping_zeros_changes_nothing():
    update, rates = Update(Rule.adam, 0.01, 0.9, 0.99, 1e-8), np.full(5, 0.01)
    dense, compressed = (
        train(*setting((150, 140, 4), 100, np.float32, 0, form), update, 20, rates)[0]
        for form in (False, True)
    )
    np.testing.assert_array_equal(dense, compressed)


def test_dropout_silences_its_share_of_units_independently_and_only_in_training():
    units, n_rows, rate = 50, 4000, 0.3
    architecture = Architecture(1, (Dense(units, "identity", rate), Dense(1)))
    network = Network(architecture, np.r_[np.ones(units), np.zeros(units), np.ones(units), 0])
    examples = Examples(Inputs.dense(np.ones((n_rows, 1))), np.ones((n_rows, 1)), Loss.linear)
    _, outputs = train(network, examples, Update(Rule.momentum), 10, np.zeros(400))
    kept = outputs * (1 - rate)
    np.testing.assert_allclose(kept, kept.round())
    assert kept.mean() == pytest.approx(units * (1 - rate), rel=0.01)
    assert kept.var() == pytest.approx(units * rate * (1 - rate), rel=0.1)
    assert abs(np.corrcoef(kept[10:], kept[:-10])[0, 1]) < 0.05
    np.testing.assert_array_equal(network.outputs(examples.inputs), units)


def test_the_gradient_goes_through_the_same_dropout_as_the_outputs():
    network, examples = setting((4, 20, 6, 3), 12, np.float64, dropout=0.4)

    def step(weights, rate):
        return train(network.with_weights(weights), examples, Update(Rule.momentum), 12, np.array([rate]))

    gradient = network.weights - step(network.weights, 1.0)[0]
    nudge = 1e-6 * np.random.default_rng(1).normal(size=gradient.size)
    above, below = (step(network.weights + sign * nudge, 0.0)[1].mean() for sign in (1, -1))
    assert gradient @ nudge == pytest.approx((above - below) / 2, rel=1e-6)


def test_denormals_are_flushed_while_training_and_only_then():
    """On x86 each one costs a hundred cycles, and moments decay into them wherever an input stays zero."""
    network, examples = setting((3, 4, 2), 1000, np.float32)
    examples = examples._replace(inputs=Inputs.dense(np.float32(np.arange(3000).reshape(-1, 3) < 3)))
    optimiser = Optimiser(network.plan, examples, Update(Rule.adam, 0, 0.9, 0.9, 1e-8), 1)
    optimiser.load(network.weights)
    optimiser.train(np.arange(1000), np.full(1000, 1e-3), 0, 0)
    tiny = np.finfo(np.float32).tiny
    if TRIPLE.startswith("x86"):
        assert not ((optimiser.planes != 0) & (abs(optimiser.planes) < tiny)).any()
    assert np.array([tiny]) / 4 > 0


def test_every_order_is_as_likely_and_depends_on_seed_and_epoch_alone():
    rows = np.array([2, 3, 5, 7])
    orders, counts = np.unique(
        [shuffled(rows, 1, epoch) for epoch in range(4800)], axis=0, return_counts=True
    )
    assert len(orders) == 24
    assert stats.chisquare(counts).pvalue > 0.01
    many = np.arange(100)
    assert shuffled(many, 1, 2).tolist() == shuffled(many, 1, 2).tolist() != shuffled(many, 2, 1).tolist()


def test_a_map_keeps_its_order_and_passes_on_a_failure():
    assert list(team.TEAM.map(lambda item: item**2, range(20), None)) == [item**2 for item in range(20)]
    with pytest.raises(ZeroDivisionError):
        list(team.TEAM.map(lambda item: 1 / (item - 9), range(20), None))
    assert team.TEAM.callers[0] == 0


def test_a_thread_can_train_on_after_the_main_one_has_ended():
    script = """
import threading
import numpy as np
from ranvier import MLPRegressor

X = np.random.default_rng(0).normal(size=(3000, 20))
models = [MLPRegressor(solver=solver, max_iter=2).fit(X, X[:, 0]) for solver in ("adam", "lm")]

def late():
    threading.main_thread().join()
    print(*(model.fit(X, X[:, 0]).n_iter_ for model in models))

threading.Thread(target=late).start()
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300).stdout
        == "2 2\n"
    )


def test_a_second_thread_is_used_while_it_helps(monkeypatch):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(trial, "time", clock)
    chooser = trial.ThreadTrial(2, 100)
    for with_two in (0.6, 2.0, 0.6):
        done, start = 0, clock.now
        while done < 100_000:
            threads, steps = chooser.choose()
            with chooser.timing(threads, steps):
                clock.now += steps * (with_two if threads == 2 else 1)
            done += steps
        assert (clock.now - start) / done < 1.15 * min(with_two, 1)
