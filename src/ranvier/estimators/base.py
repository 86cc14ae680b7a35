"""What every fitted estimator offers, on top of the model that it holds."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from ranvier.data.raw import Raw
from ranvier.data.schema import list_some
from ranvier.data.targets import Classes
from ranvier.errors import InputError
from ranvier.estimators.answers import Answers, in_order, read_labels, read_numbers, read_weights
from ranvier.estimators.checks import PROBABILITY
from ranvier.estimators.prediction import predictions_of
from ranvier.model import Predictor
from ranvier.solvers.progress import Progress


class ModelEstimator(BaseEstimator):
    n_jobs: int | None
    _model: Any  # a subclass says which kind of `Predictor`
    _takes_any_numbers: ClassVar[bool] = True  # so that an array of floats need not go through `_read`

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        return tags

    @property
    def model_(self) -> Predictor:
        """The encoder, networks and decoder."""
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.") from None

    def _restore(self, model: Any, progress: Progress) -> None:
        """Become the fitted estimator that has this model and this record of training."""
        self._model, self.progress_ = model, progress
        self.n_features_in_ = model.encoder.n_columns
        self.n_outputs_ = model.decoder.n_outputs
        self.n_weights_, self.pruning_ = model.n_weights, progress.pruning
        if (schema := model.encoder.schema) and schema.named:
            self.feature_names_in_ = np.array([column.name for column in schema.columns], object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if isinstance(model.decoder, Classes):
            self.classes_ = model.decoder.labels

    def _restore_curves(self, progress: Progress) -> None:
        """The attributes of an estimator that a solver trained."""
        self.n_iter_, self.stop_reason_ = progress.iterations, progress.stopped
        self.loss_curve_ = progress.losses
        self.validation_loss_curve_ = progress.validation_losses or None
        self.validation_scores_ = progress.validation_scores or None

    def _read_answers(self, y: Any, n_rows: int) -> Answers:
        return (read_labels if isinstance(self, Classifier) else read_numbers)(y, n_rows)

    @property
    def _class_weight(self) -> Any:
        """For the code that a classifier shares with a regressor, which has no such parameter."""
        return getattr(self, "class_weight", None)

    def _read(self, X: Any) -> Raw:
        return self.model_.encoder.read(X, type(self).__name__)

    @property
    def input_names_(self) -> list[str]:
        """The network's inputs: a name for each number, each level of a category and each blank flag."""
        return self.model_.encoder.input_names()

    def predict(self, X: Any) -> np.ndarray:
        """A class or value for each row of `X`: shape (rows,), or (rows, targets) if there are several."""
        return self._answer(X, True)

    def _answer(self, X: Any, choose: bool) -> np.ndarray:
        model = self.model_
        predictions = predictions_of(model)
        if self._takes_any_numbers and (answers := predictions.of_few(model, X, choose)) is not None:
            return answers
        return predictions.of_any(model, self._read(X), choose, self.n_jobs)


class Classifier(ClassifierMixin, ModelEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (rows, classes), in the order of `classes_`."""
        return self._answer(X, False)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X).clip(np.finfo(float).tiny))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows with every label right. Blanks in `y` are left out."""
        return self._score(self.predict(X), y, sample_weight)

    def _score(self, predicted: np.ndarray, y: Any, sample_weight: Any) -> float:
        from sklearn.metrics import accuracy_score

        wanted, known, names = read_labels(y, len(predicted))
        wanted = in_order(wanted, names, self.model_.decoder.names)
        if wanted.ndim == 2 and wanted.shape == predicted.shape:
            wanted = np.where(np.isnan(wanted), predicted, wanted)
        weights = _row_weights(sample_weight, len(wanted))[known]
        return float(accuracy_score(wanted[known], predicted[known], sample_weight=weights))

    def set_threshold(self, threshold: float = 0.5, positive: Any = None) -> Self:
        """Of two classes, predict `positive` (at first the second) above a probability of `threshold`."""
        classes, labels = self.model_.decoder, self.classes_.tolist()
        if not isinstance(classes, Classes) or not (
            classes.binary or (classes.multilabel and positive is None)
        ):
            raise InputError(
                f"A threshold and a positive class need two classes, but there are {len(labels)}."
            )
        if not PROBABILITY.holds(threshold):
            raise InputError(f"A threshold must lie from 0 to 1, got {threshold!r}.")
        if positive is not None and positive not in labels:
            raise InputError(f"The positive class must be one of {list_some(labels)}; got {positive!r}.")
        chosen = classes.positive if positive is None else labels.index(positive)
        self._model = replace(
            self._model, decoder=replace(classes, threshold=float(threshold), positive=chosen)
        )
        return self


class Regressor(RegressorMixin, ModelEstimator):
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """A value for each row of `X`: shape (rows,), or (rows, targets) if there are several.

        After `solver="bayes"`, `return_std` adds the standard deviation of a new observation about each.
        """
        if not return_std:
            return self._answer(X, True)
        model = self.model_
        inputs = model.inputs(self._read(X))
        return model.predict(inputs, self.n_jobs), model.decoder.answer(model.deviations(inputs))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets. Each is scored on the rows where it is not blank."""
        return self._score(self._answer(X, False), y, sample_weight)

    def _score(self, predicted: np.ndarray, y: Any, sample_weight: Any) -> float:
        from sklearn.metrics import r2_score

        wanted, _, names = read_numbers(y, len(predicted))
        wanted = in_order(wanted, names, self.model_.decoder.names)
        if wanted.shape != predicted.shape:
            raise InputError(f"The model has {predicted.shape[1]} targets, but y has {wanted.shape[1]}.")
        weights = _row_weights(sample_weight, len(wanted))
        scores = [
            r2_score(column[known], answers[known], sample_weight=weights[known])
            for column, answers, known in zip(wanted.T, predicted.T, ~np.isnan(wanted.T), strict=True)
            if known.any()
        ]
        return float(np.mean(scores))


def _row_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = read_weights(sample_weight, n_rows)
    return np.ones(n_rows) if weights is None else weights
