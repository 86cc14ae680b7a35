"""R's order of weights and outputs, set against a model's."""

from typing import NamedTuple

import numpy as np

from ranvier.data.formula import Formula
from ranvier.data.targets import Classes
from ranvier.errors import InputError
from ranvier.model import Model


def formula_of(model: Model) -> Formula:
    if not (schema := model.encoder.schema) or not schema.formula:
        raise InputError("An nnet needs a formula among its columns, and this one has none.")
    return schema.formula


class Layout(NamedTuple):
    """R lists the weights unit by unit, bias first. Its classes may be in any order; a model's are sorted."""

    places: np.ndarray  # for each of R's weights, its place among the network's
    signs: np.ndarray  # -1 where the one output unit stands for the other class than in R
    outputs: np.ndarray  # for each of R's outputs, its place among the network's
    sign: int

    @classmethod
    def of(cls, model: Model) -> "Layout":
        architecture, decoder = model.network.architecture, model.decoder
        wanted = formula_of(model).classes
        outputs, sign = np.arange(decoder.n_outputs), 1
        if len(architecture.layers) > 2:
            raise InputError("An nnet has at most one hidden layer.")
        if isinstance(decoder, Classes):
            labels = [str(label) for label in decoder.labels.tolist()]
            if sorted(labels) != sorted(wanted):
                raise InputError("The formula's classes are not those of the outputs.")
            order = np.array([labels.index(label) for label in wanted])
            if decoder.coding == "k_units":
                outputs = order
            elif order[0]:
                sign = -1
        matrices, depth = architecture.matrices(np.arange(architecture.n_weights)), len(architecture.layers)
        *hidden, last = (np.roll(matrix, 1, axis=0) for matrix in matrices[:depth])
        into_outputs = np.vstack([last, *matrices[depth:]]).T[outputs].ravel()
        places = np.concatenate([*(matrix.T.ravel() for matrix in hidden), into_outputs])
        signs = np.ones(places.size)
        signs[-into_outputs.size :] = sign
        return cls(places, signs, outputs, sign)

    def from_r(self, values: np.ndarray) -> np.ndarray:
        """Something known of each weight, in the network's order."""
        return values[np.argsort(self.places)]

    def weights(self, flat: np.ndarray) -> np.ndarray:
        """The network's weights as R has them."""
        return flat[self.places] * self.signs


def weight_names(model: Model) -> list[str]:
    """Such as `b->h1` and `h2->o`, in R's order."""
    architecture = model.network.architecture
    inputs = [f"i{unit + 1}" for unit in range(architecture.n_inputs)]
    hidden = [f"h{unit + 1}" for size in architecture.sizes[1:-1] for unit in range(size)]
    outputs = [f"o{unit + 1}" for unit in range(architecture.sizes[-1])]
    below = ["b", *hidden, *inputs * (architecture.skip or not hidden)]
    return [f"{source}->{unit}" for unit in hidden for source in ("b", *inputs)] + [
        f"{source}->{unit}" for unit in (outputs if len(outputs) > 1 else ["o"]) for source in below
    ]
