"""Starting weights."""

import numpy as np

from ranvier.network.network import Architecture, Network


def random_network(architecture: Architecture, dtype: np.dtype, random: np.random.Generator) -> Network:
    """Weights and biases drawn evenly from Glorot and Bengio's range, which keeps signals level."""
    flat = random.random(architecture.n_weights, np.float32).astype(dtype, copy=False)
    flat -= 0.5
    for weights, biases in architecture.split(flat):
        width = 2 * np.sqrt(6 / sum(weights.shape))
        weights *= width
        biases *= width
    return Network(architecture, flat)
