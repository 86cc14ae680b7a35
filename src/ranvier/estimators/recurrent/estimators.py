"""The scikit-learn contract around a recurrent network."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ranvier.data.raw import Raw
from ranvier.data.sequences.encoder import SequenceEncoder
from ranvier.data.sequences.steps import Steps, as_steps
from ranvier.data.splits import copies_among_sequences
from ranvier.data.targets import Classes, Decoder, Numbers, usual_loss
from ranvier.engine.codes import Cell, Loss
from ranvier.errors import InputError
from ranvier.estimators import checks
from ranvier.estimators.answers import Answers, in_order
from ranvier.estimators.base import Classifier, ModelEstimator, Regressor
from ranvier.estimators.class_weights import CLASS_WEIGHT, weigh_classes
from ranvier.estimators.problems import LossChoice, Part, encode_examples
from ranvier.estimators.recurrent import defaults, forecasting, training
from ranvier.estimators.recurrent.lesson import Lesson
from ranvier.estimators.recurrent.stream import Stream
from ranvier.estimators.recurrent.wanted import Wanted
from ranvier.network.layers import Dense, Recurrent
from ranvier.network.network import Architecture
from ranvier.solvers import require_room
from ranvier.solvers.progress import Progress

_FLAG_OR_AUTO = checks.FLAG | checks.one_of(["auto"])
_RULES = {
    "hidden_layer_sizes": checks.per_layer(checks.COUNT),
    "cell": checks.one_of(Cell.__members__),
    "n_networks": checks.NONE | checks.COUNT,
    "per_step": _FLAG_OR_AUTO,
    "symbols": _FLAG_OR_AUTO,
    "max_iter": checks.NONE | checks.COUNT,
    "batch_size": checks.NONE | checks.COUNT,
    "learning_rate_init": checks.NONE | checks.POSITIVE,
    "weight_decay": checks.NOT_NEGATIVE,
    "state_noise": checks.NONE | checks.PROBABILITY,
    "max_grad_norm": checks.NONE | checks.POSITIVE,
    "bptt_steps": checks.NONE | checks.COUNT,
    "early_stopping": _FLAG_OR_AUTO,
    "validation_fraction": checks.SHARE,
    "random_state": checks.SEED,
    "verbose": checks.FLAG | checks.INTEGER,
    "progress": checks.FLAG,
    "n_jobs": checks.JOBS,
}


@dataclass(repr=False, eq=False)
class RecurrentEstimator(ModelEstimator):
    """What the two estimators share."""

    hidden_layer_sizes: Any = 32
    cell: str = "gru"
    _: KW_ONLY
    n_networks: int | None = None
    per_step: bool | str = "auto"
    symbols: bool | str = "auto"
    max_iter: int | None = None
    batch_size: int | None = None
    learning_rate_init: float | None = None
    weight_decay: float = 0.0
    state_noise: float | None = None
    max_grad_norm: float | None = 1.0
    bptt_steps: int | None = None
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.2
    random_state: Any = None
    verbose: bool | int = False
    progress: bool = False
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, checks.Allowed]] = _RULES

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags

    # What the classifier and the regressor each supply.

    def _decoder(self, answers: Answers, weights: np.ndarray) -> Decoder:
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train on the sequences `X`: one, a list of any lengths, or an array (sequences, steps[, columns]).

        A sequence is a string, a list of symbols, an array (steps,) or (steps, columns), or a data frame.
        `y` has an answer for each sequence, or for each step. Without it, each step is asked for the next.
        `X_val` and `y_val` are validation sequences, to use in place of a hold-out from `X`.
        """
        checks.check_parameters(self, self._rules)
        if (y_val is None) != (X_val is None or y is None):
            raise InputError("X_val and y_val must be given together, or X_val alone where there is no y.")
        steps = as_steps(X)
        wanted = Wanted.read(steps, y, sample_weight, self.per_step, self._read_answers)
        asked = wanted.weights > 0
        known = wanted.answers._replace(values=wanted.answers.values[asked])
        decoder = self._decoder(known, wanted.weights[asked])
        encoder, raw = SequenceEncoder.of(steps, self._takes_symbols(steps, y, decoder), wanted.per_step)
        architecture = self._architecture(encoder, decoder, int(asked.sum()))
        require_room("adamw", architecture)

        plain, copies = (
            _part(decoder, raw, wanted),
            copies_among_sequences(raw.values.rows, raw.values.bounds),
        )
        lesson, validation = self._lesson(encoder, decoder, plain, plain), None
        if X_val is not None:
            raw = encoder.read(X_val, type(self).__name__)
            judged = Wanted.read(raw.values.given, y_val, None, wanted.per_step, self._read_answers)
            validation = self._lesson(encoder, decoder, _part(decoder, raw, judged), plain)
        self._restore(*training.train(self, architecture, encoder, decoder, lesson, copies, validation))
        return self

    def _takes_symbols(self, steps: Steps, y: Any, decoder: Decoder) -> bool:
        if self.symbols != "auto":
            return bool(self.symbols)
        return steps.is_text or (y is None and isinstance(decoder, Classes) and not decoder.multilabel)

    def _architecture(self, encoder: SequenceEncoder, decoder: Decoder, n_answers: int) -> Architecture:
        if not (sizes := np.atleast_1d(self.hidden_layer_sizes).tolist()):
            raise InputError("hidden_layer_sizes must have at least one layer; got none.")
        are_classes = isinstance(decoder, Classes)
        noise = defaults.state_noise(are_classes, n_answers) if self.state_noise is None else self.state_noise
        layers = [
            Recurrent(units, self.cell, not encoder.per_step and depth == len(sizes), float(noise))
            for depth, units in enumerate(sizes, 1)
        ]
        # Skip connections let a quantity follow its inputs beyond the range where the units saturate.
        return Architecture(encoder.n_inputs, (*layers, Dense(decoder.n_outputs)), skip=not are_classes)

    def _lesson(self, encoder: SequenceEncoder, decoder: Decoder, part: Part, balanced_by: Part) -> Lesson:
        part = weigh_classes(self._class_weight, decoder, part, balanced_by)
        unit = part.usual_weight(np.arange(len(part.encoded)))
        loss = LossChoice(usual_loss(decoder))
        examples = encode_examples(encoder, decoder, loss, part, training.FLOAT, unit, self.n_jobs)
        assert examples.weights is not None
        return Lesson(examples, part.encoded, examples.weights, encoder.per_step)

    def _restore(self, model: Any, progress: Progress) -> None:
        if not isinstance(model.encoder, SequenceEncoder):
            raise InputError(f"A {type(self).__name__} needs networks that take sequences.")
        super()._restore(model, progress)
        self.layers_, self.per_step_ = model.networks[0].architecture.layers, model.encoder.per_step
        self.n_networks_ = len(model.networks)
        self.bptt_steps_ = int(np.nan_to_num(progress.state.get("bptt_steps", 0)))
        self.symbols_ = list(model.encoder.symbols) or None
        self._restore_curves(progress)

    def stream(self) -> Stream:
        """An object whose `predict` goes on from the steps that it has had. The estimator keeps no state."""
        return Stream(self.model_, self.n_jobs)

    def predict(self, X: Any) -> Any:
        """A class or value for each sequence, or for each step, divided up as `X` is."""
        return self.stream().predict(X)

    def forecast(self, series: Any, steps: int) -> np.ndarray:
        """The `steps` values, or likeliest symbols, that follow `series`, each fed back to give the next.

        The shape is (steps,) or (steps, columns), with a first axis more for several series.
        """
        return forecasting.forecast(self.model_, series, steps, self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy or R² over all answers that are not blank. Without `y`, it is that of each next step."""
        raw = self._read(X)
        answers, weights, _ = Wanted.read(
            raw.values.given, y, sample_weight, self.per_step_, self._read_answers
        )
        decoder, asked = self.model_.decoder, weights > 0
        estimates = self.model_.estimate(raw, self.n_jobs)[asked]
        predicted = decoder.answer(estimates) if isinstance(decoder, Classes) else estimates
        values = in_order(answers.values[asked], answers.names, decoder.names)
        return self._score(predicted, values, weights[asked])


def _part(decoder: Decoder, raw: Raw, wanted: Wanted) -> Part:
    asked = wanted.weights > 0
    known = decoder.encode(in_order(wanted.answers.values[asked], wanted.answers.names, decoder.names))
    encoded = np.zeros((asked.size, known.shape[1]))
    encoded[asked] = known
    return Part(raw, encoded, wanted.weights)


@dataclass(repr=False, eq=False)
class RecurrentClassifier(RecurrentEstimator, Classifier):
    """A GRU or Elman network that labels sequences or their steps, or predicts the next symbol.

    `X` is a list of strings, lists or arrays of any lengths, or (sequences, steps[, columns]). `y` is
    (sequences,), a label for each step, or None. docs/recurrent.md describes the parameters.

    >>> words = ["ab", "ba", "aab", "bba", "abb", "baa", "abab", "baba"]
    >>> model = RecurrentClassifier(random_state=0).fit(words, [word[0] for word in words])
    >>> model.predict(["aabb", "bbaa"]).tolist()
    ['a', 'b']
    """

    _: KW_ONLY
    class_weight: dict[Any, float] | str | None = None

    _rules: ClassVar[dict[str, checks.Allowed]] = _RULES | {"class_weight": CLASS_WEIGHT}

    def _decoder(self, answers: Answers, weights: np.ndarray) -> Decoder:
        return Classes.fit(answers.values, answers.names)

    def predict_proba(self, X: Any) -> Any:
        """What `predict` gives, with a last axis of probabilities in the order of `classes_`."""
        return self.stream().predict_proba(X)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        raw = self._read(X)
        logarithms = np.log(self.model_.estimate(raw, self.n_jobs).clip(np.finfo(float).tiny))
        return raw.values.given.alike(logarithms) if self.per_step_ else logarithms


class RecurrentRegressor(RecurrentEstimator, Regressor):  # type: ignore[misc]  # It has no return_std.
    """A GRU or Elman network that gives numbers for sequences or their steps, or forecasts a series.

    `X` is one series (steps,), a list of arrays of any lengths, or (sequences, steps[, columns]). `y` is
    (sequences[, targets]), a value for each step, or None. docs/recurrent.md describes the parameters.

    >>> wave = np.sin(np.arange(400) * np.pi / 4)
    >>> model = RecurrentRegressor(random_state=0).fit(wave)
    >>> (model.forecast(wave, 4).round(1) + 0).tolist()
    [0.0, 0.7, 1.0, 0.7]
    """

    def _decoder(self, answers: Answers, weights: np.ndarray) -> Decoder:
        return Numbers.fit(answers.values, weights, Loss.squared_error, "identity", True, answers.names)
