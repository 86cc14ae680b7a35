"""What the classifiers made of threshold units share."""

from typing import Any

import numpy as np

from ranvier.data.targets import Classes
from ranvier.engine.threshold_rules import BLANK
from ranvier.estimators.base import Classifier
from ranvier.estimators.weights import OneNetwork


class ThresholdClassifier(Classifier, OneNetwork):
    """Its network's scores are the sums of the output units, each of which fires above 0."""

    def decision_function(self, X: Any) -> np.ndarray:
        """The output units' sums: (rows,) for one unit that tells two classes apart, else (rows, units)."""
        model = self.model_
        sums = model.network.outputs(model.inputs(self._read(X), self.n_jobs), self.n_jobs)
        if isinstance(model.decoder, Classes) and model.decoder.binary:
            return sums[:, 0] if sums.shape[1] == 1 else sums[:, 1] - sums[:, 0]
        return sums


def unit_targets(decoder: Classes, encoded: np.ndarray) -> np.ndarray:
    """Whether each output unit should fire for each row: 1, 0 or BLANK."""
    if decoder.multilabel:
        return np.nan_to_num(encoded, nan=BLANK).astype(np.int8, order="C")
    return (encoded == np.arange(decoder.labels.size)[-decoder.n_outputs :]).astype(np.int8)
