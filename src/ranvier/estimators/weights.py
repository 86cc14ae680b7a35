"""The weights of an estimator with one network, as scikit-learn's users read and write them."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from ranvier.estimators.base import ModelEstimator
from ranvier.model import Model


class OneNetwork(ModelEstimator):
    """`coefs_` and `intercepts_` are made from the model on request, with its scaling folded in.

    People change them in place, so the arrays handed out are kept beside a copy, and any difference
    is taken into the model when it is next used.
    """

    _handed_out: list[list[Any]] | None

    def _hold(self, model: Model) -> None:
        super()._hold(model)
        self._handed_out = None
        self.n_layers_ = len(model.network.architecture.sizes)
        self.out_activation_ = model.decoder.link

    @property
    def model_(self) -> Model:
        """The encoder, network and decoder."""
        model = super().model_
        if self._handed_out and not _same(self._handed_out, self._as_handed_out):
            self._model = model = model.with_unscaled_layers(*self._handed_out)
            self._as_handed_out = deepcopy(self._handed_out)
        return model

    def _unscaled(self) -> list[list[Any]]:
        model = super().model_
        if not self._handed_out:
            handed_out = [list(side) for side in zip(*model.unscaled_layers(), strict=True)]
            self._as_handed_out: list[list[Any]] = deepcopy(handed_out)
            self._handed_out = handed_out
        return self._handed_out

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights, (units below, units), on unscaled values."""
        return self._unscaled()[0]

    @coefs_.setter
    def coefs_(self, matrices: Sequence[Any]) -> None:
        self._unscaled()[0] = [np.array(matrix, float) for matrix in matrices]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """Each layer's biases, (units,), on unscaled values."""
        return self._unscaled()[1]

    @intercepts_.setter
    def intercepts_(self, vectors: Sequence[Any]) -> None:
        self._unscaled()[1] = [np.array(vector, float) for vector in vectors]


def _same(first: list[list[Any]], second: list[list[Any]]) -> bool:
    return all(
        len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
        for ours, theirs in zip(first, second, strict=True)
    )
