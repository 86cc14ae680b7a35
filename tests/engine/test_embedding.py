"""The embedding layer against NumPy, and its gradients against finite differences."""

import numpy as np
import pytest
from scipy import sparse

from ranvier.engine.codes import Loss, Rule
from ranvier.engine.examples import Examples, Inputs
from ranvier.engine.runner import Optimiser, Update
from ranvier.errors import InputError
from ranvier.network.layers import Dense, Embedding
from ranvier.network.network import Architecture, Network

BASES = {"wave": np.cos, "ramp": lambda z: z.clip(-1, 1)}


def by_hand(architecture, flat, X):
    (layer, matrices), (_, (hidden,)), (_, (last,)) = architecture.by_layer(flat)
    parts = layer.parts(matrices)
    z = (X[:, list(layer.columns)] - parts.centres) * parts.factors
    z = z / np.sqrt(1 + (z / 3) ** 2)
    units = BASES[layer.basis](z[:, None, : layer.embedded] * parts.frequencies + parts.phases)
    embedded = np.einsum("ruc,uwc->rwc", units, parts.mixes).reshape(len(X), -1)
    values = np.hstack([z, embedded, X @ parts.projection[:-1] + parts.projection[-1]]) * parts.scales
    return np.tanh(values @ hidden[:-1] + hidden[-1]) @ last[:-1] + last[-1]


def setting(seed, dtype, n_rows=23):
    random = np.random.default_rng(seed)
    width = int(random.choice([1, 5, 16, 17, 70, 300]))
    columns = random.permutation(width)[: random.integers(1, width + 1)].tolist()
    embedded = int(random.integers(len(columns) + 1))
    layer = Embedding(tuple(columns), embedded, ("wave", "ramp")[seed % 2], 5, (0, 3, 20)[seed % 3])
    architecture = Architecture(width, (layer, Dense(9, "tanh"), Dense(2)))
    flat = random.normal(size=architecture.n_weights)
    architecture.matrices(flat)[-2][:] /= np.sqrt(10 * layer.units)
    X = random.normal(size=(n_rows, width)) * (random.random((n_rows, width)) < 0.5)
    matrix = sparse.csr_array(X.astype(dtype))
    inputs = Inputs(X.shape, matrix.data, matrix.indices, matrix.indptr.astype(np.int64))
    targets = random.normal(size=(n_rows, 2)).astype(dtype)
    examples = Examples(
        inputs if seed % 4 > 1 else Inputs.dense(X.astype(dtype)), targets, Loss.squared_error
    )
    return Network(architecture, flat.astype(dtype)), examples, X


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 1e-3)])
@pytest.mark.parametrize("seed", range(24))
def test_values_and_gradients(seed, dtype, tolerance):
    network, examples, X = setting(seed, dtype)
    architecture, flat = network.architecture, network.weights.astype(float)
    expected = by_hand(architecture, flat, X)
    np.testing.assert_allclose(network.outputs(examples.inputs), expected, atol=tolerance / 10)

    def total(flat):
        return ((by_hand(architecture, flat, X) - examples.targets) ** 2).sum() / 2

    _, gradient = Optimiser(network.plan, examples, Update(Rule.accumulate)).gradient(flat, np.arange(len(X)))
    for matrix in range(len(architecture.shapes)):
        direction = np.zeros_like(flat)
        part = architecture.matrices(direction)[matrix]
        part[:] = np.random.default_rng(matrix).normal(size=part.shape)
        slope = (total(flat + 1e-7 * direction) - total(flat - 1e-7 * direction)) / 2e-7
        is_learned = matrix != 1  # The centres and factors are fixed.
        size = 1 + np.linalg.norm(gradient * direction)
        assert gradient @ direction == pytest.approx(slope * is_learned, abs=10 * tolerance * size)


@pytest.mark.parametrize("seed", [4, 5, 6])
def test_threads_do_not_change_the_weights(seed):
    network, examples, X = setting(seed, np.float32, n_rows=6000)

    def train(n_jobs):
        optimiser = Optimiser(
            network.plan, examples, Update(Rule.adam, 0, 0.9, 0.95, 1e-8, 0.1), 1500, n_jobs
        )
        optimiser.load(network.weights)
        optimiser.train(np.arange(len(X)), np.full(4, 0.01), 0, 0)
        return network.plan.flatten(optimiser.planes[0])

    np.testing.assert_array_equal(train(1), train(2))


def test_a_pace_multiplies_a_weights_step():
    network, examples, X = setting(1, np.float64)
    paces = np.random.default_rng(0).choice([0, 0.1, 6], network.weights.size)

    def change(paces):
        optimiser = Optimiser(network.plan, examples, Update(Rule.adam, 0, 0.9, 0.95, 1e-8, 0.1), len(X))
        optimiser.load(network.weights)
        optimiser.set_paces(paces)
        optimiser.train(np.arange(len(X)), np.full(1, 0.01), 0, 0)
        return network.plan.flatten(optimiser.planes[0]) - network.weights

    np.testing.assert_allclose(change(paces), paces * change(np.ones_like(paces)), atol=1e-12)


def test_an_enormous_value_is_squashed():
    architecture = Architecture(1, (Embedding((0,)), Dense(1)))
    network = Network(architecture, np.array([0, 1, 1, 1, 0], np.float32))
    outputs = network.outputs(Inputs.dense(np.array([[1e30], [-3e38]], np.float32)))
    np.testing.assert_allclose(outputs[:, 0], [3, -3], rtol=1e-6)


@pytest.mark.parametrize(
    "layers",
    [
        lambda: (Embedding((3,)), Dense(1)),
        lambda: (Embedding((-1,)), Dense(1)),
        lambda: (Embedding((0, 0)), Dense(1)),
        lambda: (Embedding((0,), embedded=2), Dense(1)),
        lambda: (Dense(2), Embedding((0,)), Dense(1)),
        lambda: (Embedding((0,)),),
    ],
)
def test_an_embedding_that_would_read_out_of_bounds_is_refused(layers):
    with pytest.raises(InputError, match="embedding"):
        Architecture(3, layers())
