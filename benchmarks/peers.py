"""The same Adam training in each library: ReLU layers, softmax loss, float32, reshuffled every epoch.

Each function takes raw NumPy arrays and gives the trained network's function from rows to class scores.
"""

import warnings
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

RATE = 1e-3


class Job(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    hidden: tuple[int, ...]
    batch: int
    epochs: int

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.X.shape[1], *self.hidden, int(self.y.max()) + 1

    @property
    def steps(self) -> int:
        return self.epochs * len(self.y) // self.batch


def _fit_estimator(estimator: type, job: Job) -> Callable:
    model = estimator(
        job.hidden,
        solver="adam",
        alpha=0,
        batch_size=job.batch,
        learning_rate_init=RATE,
        max_iter=job.epochs,
        early_stopping=False,
        n_iter_no_change=np.inf,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(job.X, job.y).predict_proba


def fit_ranvier(job: Job) -> Callable:
    from ranvier import MLPClassifier

    return _fit_estimator(MLPClassifier, job)


def fit_sklearn(job: Job) -> Callable:
    from sklearn.neural_network import MLPClassifier

    return _fit_estimator(MLPClassifier, job)


def fit_torch(job: Job) -> Callable:
    import torch

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    layers = [layer for shape in pairwise(job.sizes) for layer in (torch.nn.Linear(*shape), torch.nn.ReLU())]
    network = torch.nn.Sequential(*layers[:-1])
    optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)
    X, y = torch.from_numpy(job.X), torch.from_numpy(job.y)
    for _ in range(job.epochs):
        for rows in torch.randperm(len(y)).split(job.batch):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(X[rows]), y[rows]).backward()
            optimiser.step()
    torch.set_flush_denormal(False)
    return lambda X: network(torch.from_numpy(X)).detach().numpy()


def _jax_scores(layers, X):
    import jax

    for weights, biases in layers[:-1]:
        X = jax.nn.relu(X @ weights + biases)
    return X @ layers[-1][0] + layers[-1][1]


def adam_start(layers):
    import jax

    return layers, jax.tree.map(np.zeros_like, layers), jax.tree.map(np.zeros_like, layers), np.float32(1)


def adam_step(state, gradients):
    import jax
    import jax.numpy as jnp

    layers, means, squares, count = state
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
    squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradients)
    rate = RATE * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    layers = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), layers, means, squares)
    return layers, means, squares, count + 1


@cache
def _jax_epoch() -> Callable:
    import jax
    import jax.numpy as jnp

    def loss(layers, X, y):
        return -jnp.take_along_axis(jax.nn.log_softmax(_jax_scores(layers, X)), y[:, None], axis=1).mean()

    def epoch(state, X, y, batches):
        def step(state, rows):
            return adam_step(state, jax.grad(loss)(state[0], X[rows], y[rows])), None

        return jax.lax.scan(step, state, batches)[0]

    return jax.jit(epoch, donate_argnums=0)


def fit_jax(job: Job) -> Callable:
    import jax

    random = np.random.default_rng(0)
    layers = [
        ((random.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))).astype("f4"), np.zeros(shape[1], "f4"))
        for shape in pairwise(job.sizes)
    ]
    state, X, y = jax.device_put((adam_start(layers), job.X, job.y))
    for _ in range(job.epochs):
        # NumPy shuffles far faster than JAX's sort does.
        state = _jax_epoch()(state, X, y, random.permutation(len(y)).astype("i4").reshape(-1, job.batch))
    layers = jax.block_until_ready(state[0])
    return lambda X: np.asarray(_jax_scores(layers, X))


PEERS = {"scikit-learn": fit_sklearn, "PyTorch": fit_torch, "JAX": fit_jax}
