"""`MLPClassifier` and `MLPRegressor`: one plain network, with scikit-learn's parameter names."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, get_args

import numpy as np
from sklearn.utils.metaestimators import available_if

from ranvier.data.links import Link
from ranvier.data.scaling import Scaling
from ranvier.data.targets import Classes, Coding, Decoder, Numbers, loss_through, usual_loss
from ranvier.engine.codes import Loss
from ranvier.errors import InputError
from ranvier.estimators import checks
from ranvier.estimators.answers import read_labels, read_numbers
from ranvier.estimators.base import Classifier, Regressor
from ranvier.estimators.class_weights import CLASS_WEIGHT
from ranvier.estimators.dataset import Dataset
from ranvier.estimators.declared_classes import classes_to_learn, require_streamable
from ranvier.estimators.problems import LossChoice
from ranvier.estimators.trainer import Trainer

_REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", "quantile", "poisson")


@dataclass(repr=False, eq=False)
class MLPClassifier(Classifier, Trainer):
    """A multi-layer perceptron for two classes, many classes, or several labels at once.

    It takes every parameter of scikit-learn's class, and raw data: it fills blanks, codes categories
    and scales numbers itself. docs/estimators.md lists the parameters and fitted attributes.
    `X` is (rows, columns), and `y` is (rows,) of labels or (rows, labels) of 0 and 1.

    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> MLPClassifier(random_state=0).fit(X, ["same", "differ", "differ", "same"]).predict([[1, 0]]).tolist()
    ['differ']
    """

    hidden_layer_sizes: Any = None
    activation: Any = "relu"
    _: KW_ONLY
    loss: str = "log_loss"
    coding: Coding = "auto"
    class_weight: dict[Any, float] | str | None = None

    _rules = Trainer._rules | {
        "loss": checks.one_of(["log_loss", "squared_error"]),
        "coding": checks.one_of(get_args(Coding)),
        "class_weight": CLASS_WEIGHT,
    }

    @classmethod
    def from_weights(
        cls, coefs: Sequence[Any], intercepts: Sequence[Any], *, classes: Any = None, **parameters: Any
    ) -> Self:
        """A fitted classifier with the given `coefs_` and `intercepts_`, on inputs as they are.

        One output is the log odds of the second of two `classes`; more go through softmax. The classes
        must be in sorted order, and are 0, 1, ... unless given.
        """
        classifier = cls(**parameters)

        def decoder(n_outputs: int) -> Classes:
            labels = np.arange(max(n_outputs, 2)) if classes is None else np.asarray(classes)
            coding = "k_units" if n_outputs > 1 else classifier.coding
            return Classes.of(labels, coding=coding, squared=classifier.loss == "squared_error")

        return classifier._take_weights(coefs, intercepts, decoder)

    @available_if(Trainer._can_fit_partially)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call must name all the `classes`."""
        require_streamable(self, classes)
        return self._fit(Dataset.read(X, y, sample_weight, read_labels), incremental=True, classes=classes)

    def _decoder(self, data: Dataset, previous: Classes | None, classes: Any) -> Decoder:
        return classes_to_learn(data, previous, classes, self.coding, self.loss == "squared_error")

    def _loss(self, decoder: Classes) -> LossChoice:
        squared = self.loss == "squared_error"
        if decoder.link != "logistic" and (squared or decoder.link != "softmax"):
            raise InputError(
                f"Training cannot go on from {decoder.link} outputs with {self.loss}. Fit afresh."
            )
        return LossChoice(Loss.logistic_squared if squared else usual_loss(decoder))


@dataclass(repr=False, eq=False)
class MLPRegressor(Regressor, Trainer):
    """A multi-layer perceptron for one or more quantities.

    It takes every parameter of scikit-learn's class, and raw data: it fills blanks, codes categories
    and scales inputs and targets itself. docs/estimators.md lists the parameters and fitted attributes.
    `X` is (rows, columns), and `y` is (rows,) or (rows, targets).

    >>> x = np.linspace(0, 6, 100)
    >>> MLPRegressor(random_state=0).fit(x[:, None], np.sin(x)).score(x[:, None], np.sin(x)) > 0.99
    True
    """

    loss: str = "squared_error"
    hidden_layer_sizes: Any = None
    activation: Any = "relu"
    _: KW_ONLY
    quantile: float = 0.5
    huber_delta: float = 1.0
    out_activation: str = "identity"

    _rules = Trainer._rules | {
        "loss": checks.one_of(_REGRESSION_LOSSES),
        "quantile": checks.number("between 0 and 1", lambda value: 0 < value < 1),
        "huber_delta": checks.POSITIVE,
        "out_activation": checks.one_of(["identity", "logistic"]),
    }

    @classmethod
    def from_weights(cls, coefs: Sequence[Any], intercepts: Sequence[Any], **parameters: Any) -> Self:
        """A fitted regressor with the given `coefs_` and `intercepts_`, on values as they are."""
        regressor = cls(**parameters)
        return regressor._take_weights(
            coefs, intercepts, lambda count: Numbers(Scaling.none(count), regressor._link())
        )

    @available_if(Trainer._can_fit_partially)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows."""
        return self._fit(Dataset.read(X, y, sample_weight, read_numbers), incremental=True)

    def _squared_outputs(self, data: Dataset) -> int:
        return data.y.shape[1] if self.loss == "squared_error" else 0

    def _link(self) -> Link:
        if self.out_activation == "identity":
            return "exp" if self.loss == "poisson" else "identity"
        if self.loss != "squared_error":
            raise InputError(f"out_activation='logistic' needs loss='squared_error'; got {self.loss!r}.")
        return "logistic"

    def _decoder(self, data: Dataset, previous: Numbers | None, classes: Any) -> Decoder:
        if previous:
            return previous.revised(data.y, data.weights, Loss[self.loss])
        return Numbers.fit(data.y, data.weights, Loss[self.loss], self._link(), self.scale, data.names)

    def _loss(self, decoder: Numbers) -> LossChoice:
        if decoder.link != self._link():
            raise InputError(
                f"Training cannot go on from {decoder.link} to {self._link()} outputs. Fit afresh."
            )
        loss = Loss[self.loss]
        power = 2 if loss in (Loss.squared_error, Loss.huber) else 1
        # scikit-learn reports this one loss as a mean over the targets, and the others as a sum.
        share = 1 / decoder.n_outputs if loss is Loss.squared_error else 1
        unit = share * float(np.mean(decoder.scaling.scale.clip(max=1e150) ** power))
        return LossChoice(
            loss_through(decoder.link, loss), self.huber_delta if loss is Loss.huber else self.quantile, unit
        )
