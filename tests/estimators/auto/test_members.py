import numpy as np
import pytest
from scipy import sparse

from ranvier import AutoRegressor
from ranvier.engine.examples import Inputs
from ranvier.network.initialise import random_network
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture


def test_mostly_zero_columns_are_learned_alike_whether_stored_dense_or_sparse():
    random = np.random.default_rng(0)
    X = random.random((400, 100)) * (random.random((400, 100)) < 0.1)
    y = X[:, :10].sum(axis=1) ** 2
    first, second = (
        AutoRegressor(effort="quick", random_state=0).fit(rows, y).predict(X)
        for rows in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_clipping_a_network_cuts_each_score_off_and_leaves_the_rest():
    random = np.random.default_rng(0)
    network = random_network(Architecture(3, (Dense(5, "tanh"), Dense(2))), np.dtype(float), random)
    inputs = Inputs.dense(random.normal(size=(200, 3)))
    low, high = np.quantile(network.outputs(inputs), [0.2, 0.8], axis=0)
    expected = network.outputs(inputs).clip(low, high)
    np.testing.assert_allclose(network.clipped(low, high).outputs(inputs), expected, atol=1e-12)


def test_a_member_whose_units_run_wild_still_answers_near_the_range_of_the_targets():
    X = np.random.default_rng(0).normal(size=(300, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    model = AutoRegressor(effort="quick", random_state=0).fit(X, y).model_
    network = next(member.network for member in model.members if not member.network.architecture.is_dense)
    weights = network.weights.copy()
    network.architecture.matrices(weights)[-3][:] *= 1000
    answers = network.with_weights(weights).outputs(model.inputs(X)) * y.std() + y.mean()
    assert np.ptp(answers) == pytest.approx(2 * np.ptp(y), rel=0.1)
