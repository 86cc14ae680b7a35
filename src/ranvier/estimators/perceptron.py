"""`Perceptron`: one layer of threshold units, which learn from one example at a time."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ranvier.data.raw import Raw
from ranvier.data.schema import Schema
from ranvier.data.sources import as_source, is_sparse
from ranvier.data.splits import hash_rows
from ranvier.data.targets import Classes
from ranvier.data.wild_values import without_wild_values
from ranvier.engine.codes import UnitRule
from ranvier.engine.examples import Inputs
from ranvier.engine.threshold_rules import EXAMPLE
from ranvier.engine.threshold_runner import FLOAT64, Lesson, Pace, Units
from ranvier.errors import InputError
from ranvier.estimators import checks
from ranvier.estimators.answers import read_labels
from ranvier.estimators.class_weights import CLASS_WEIGHT, weigh_classes
from ranvier.estimators.dataset import Dataset
from ranvier.estimators.declared_classes import classes_to_learn, require_streamable
from ranvier.estimators.problems import Part
from ranvier.estimators.threshold import ThresholdClassifier, unit_targets
from ranvier.estimators.trace import Trace
from ranvier.estimators.watchers import bar
from ranvier.model import Model
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture, Network
from ranvier.network.thresholds import bias_first, bias_last
from ranvier.solvers.progress import Progress

_LARGEST_STARTING_WEIGHT = 0.05
# The rate sets the size of the sums, whose logistic is taken for a probability. Raw values are mostly large.
_USUAL_RATE, _RATE_FOR_RAW_VALUES = 0.1, 0.01
_USUAL_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 5_000_000, 20, 1000
# In a table of up to this many values, the rows' order has no bearing on a shuffled fit.
_SORT_UP_TO_VALUES = 20_000
_MOST_REPEATS = 20


def _is_weights(value: Any) -> bool:
    try:
        weights = np.asarray(value)
    except ValueError:
        return False
    return weights.dtype.kind in "iuf" and weights.ndim in (1, 2) and bool(np.isfinite(weights).all())


@dataclass(repr=False, eq=False)
class Perceptron(ThresholdClassifier):
    """One threshold unit for two classes, or an independent one for each of several classes or labels.

    A unit fires when its weighted sum is above 0. Its first weight is that of a bias input of -1. The
    `rule` is "rosenblatt", "delta", "pocket" or "averaged", and runs on the values as given unless `scale`.
    Training stops when every example is right. docs/classical.md lists the parameters and attributes.

    >>> X, either = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1]
    >>> unit = Perceptron(learning_rate=0.5, initial_weights=[-0.5] * 3, shuffle=False, trace=True)
    >>> unit.fit(X, either).predict(X).tolist()
    [0, 1, 1, 1]
    >>> print(unit.trace_[:2])
    step  example  target  output  error    w0    w1    w2
       1        0       0       1     -1     0  -0.5  -0.5
       2        1       1       0      1  -0.5  -0.5     0
    """

    rule: str = "rosenblatt"
    _: KW_ONLY
    learning_rate: float | None = None
    max_iter: int | None = None
    initial_weights: Any = None
    shuffle: bool = True
    trace: bool = False
    scale: bool = False
    coding: Literal["auto", "one_unit", "k_units"] = "auto"
    class_weight: dict[Any, float] | str | None = None
    warm_start: bool = False
    random_state: Any = None
    progress: bool = False
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, checks.Allowed]] = {
        "rule": checks.one_of(UnitRule.__members__),
        "learning_rate": checks.NONE | checks.POSITIVE,
        "max_iter": checks.NONE | checks.COUNT,
        "initial_weights": checks.NONE | checks.Allowed("finite numbers, a row for each unit", _is_weights),
        "shuffle": checks.FLAG,
        "trace": checks.FLAG,
        "scale": checks.FLAG,
        "coding": checks.one_of(["auto", "one_unit", "k_units"]),
        "class_weight": CLASS_WEIGHT,
        "warm_start": checks.FLAG,
        "random_state": checks.SEED,
        "progress": checks.FLAG,
        "n_jobs": checks.JOBS,
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, schema: Schema | None = None) -> Self:
        """Train on `X` (rows, columns) and `y` (rows,), or (rows, labels) of 0 and 1.

        `X` is an array, a sparse matrix or a data frame, and may have blanks and text. A `schema` says
        what its columns mean, which is otherwise inferred.
        """
        self._train(X, y, sample_weight, schema)
        if not self.converged_:
            hint = "A plane may be unable to part the classes; " + (
                "a hidden layer can." if self.scale else "if the columns differ in size, try scale=True."
            )
            warnings.warn(
                f"The perceptron did not converge: {self.stop_reason_}. {hint}",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows. The first call must name all the `classes`."""
        require_streamable(self, classes)
        return self._train(X, y, sample_weight, incremental=True, classes=classes)

    @property
    def weights_(self) -> np.ndarray:
        """The bias weight and then the others, on unscaled values: (inputs + 1,), or a row for each unit."""
        return bias_first(np.vstack([self.coefs_[0], self.intercepts_[0]]))

    @property
    def coef_(self) -> np.ndarray:
        """The weights as scikit-learn has them, (units, inputs)."""
        return self.coefs_[0].T

    @property
    def intercept_(self) -> np.ndarray:
        """What is added to each unit's sum, (units,): the bias weight with its sign changed."""
        return self.intercepts_[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Where classes overlap, this rule ends wherever its last mistake left it.
        tags.classifier_tags.poor_score = self.rule == "rosenblatt"
        return tags

    def _restore(self, model: Model, progress: Progress) -> None:
        super()._restore(model, progress)
        if self.n_layers_ != 2:
            raise InputError("A Perceptron has no hidden layers.")
        self.converged_ = not progress.cut_short
        self.trace_: Trace | None = None

    def _train(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        schema: Schema | None = None,
        incremental: bool = False,
        classes: Any = None,
    ) -> Self:
        checks.check_parameters(self, self._rules)
        data = Dataset.of(as_source(X), y, sample_weight, read_labels, stacklevel=4)
        previous = self.model_ if (incremental or self.warm_start) and self.__sklearn_is_fitted__() else None
        raw, data = data.to_learn(previous, schema, incremental, type(self).__name__)
        if self.scale:
            raw = without_wild_values(raw, data.y)
        decoder = classes_to_learn(data, previous.decoder if previous else None, classes, self.coding)
        seed = self.progress_.seed if previous else checks.draw_seed(self.random_state)
        model = self._starting_model(raw, data, decoder, previous, seed)

        # Targets of -1 and 1 make the outputs so too.
        low = -1 if decoder.labels.tolist() == [-1, 1] else 0
        rate = self.learning_rate or (
            _USUAL_RATE if self.scale or self.rule == "delta" else _RATE_FOR_RAW_VALUES
        )
        pace = Pace(UnitRule[self.rule], rate, low, seed if self.shuffle else None)
        lesson = self._lesson(model, raw, data, decoder, incremental)
        units = self._units(lesson, model, pace, previous)
        usual = np.clip(_USUAL_STEPS // lesson.visits.size, _FEWEST_EPOCHS, _MOST_EPOCHS)
        wrong = self._teach(units, 1 if incremental else int(self.max_iter or usual))

        for block in units.log:
            block[:, :, EXAMPLE] = data.as_given(block[:, :, EXAMPLE].astype(int))
        earlier = self.trace_.blocks if previous and self.trace_ is not None else ()
        progress = self.progress_.next_call(moments=False) if previous else Progress(seed)
        self._record(progress, units, lesson.visits.size, wrong)
        self._restore(Model(model.encoder, model.network.with_weights(units.kept.ravel()), decoder), progress)
        self.trace_ = Trace([*earlier, *units.log]) if self.trace else None
        return self

    def _starting_model(
        self, raw: Raw, data: Dataset, decoder: Classes, previous: Model | None, seed: int
    ) -> Model:
        if previous:
            model = Model(previous.encoder.revised(raw, data.weights), previous.network, decoder)
            return Model(model.encoder, model.matching(previous) or model.network, decoder)
        encoder = data.encoder(raw, self.scale)
        architecture = Architecture(encoder.n_inputs, (Dense(decoder.n_outputs),))
        shape = decoder.n_outputs, encoder.n_inputs + 1
        if self.initial_weights is None:
            weights = np.random.default_rng(seed).uniform(-1, 1, shape) * _LARGEST_STARTING_WEIGHT
        elif (found := np.shape(self.initial_weights)) in (shape, shape[1:]):
            weights = np.broadcast_to(np.asarray(self.initial_weights, float), shape)
        else:
            raise InputError(
                f"initial_weights must be the bias weight and one for each of the {encoder.n_inputs:,} "
                f"inputs, of shape {shape[1:]} or {shape}; got shape {found}."
            )
        return Model(encoder, Network(architecture, bias_last(weights).ravel()), decoder)

    def _lesson(self, model: Model, raw: Raw, data: Dataset, decoder: Classes, incremental: bool) -> Lesson:
        part = Part(raw, decoder.encode(data.y), data.weights)
        visits, weights = np.arange(raw.n_rows), data.weights
        if weights is not None and weights.max() <= _MOST_REPEATS and (weights % 1 == 0).all():
            visits, weights = visits.repeat(weights.astype(int)), None
        weighed = weigh_classes(self.class_weight, decoder, part._replace(weights=weights), part)
        if (weights := weighed.weights) is not None:
            usual, visits = weighed.usual_weight(visits), visits[weights[visits] > 0]
            # In a stream, one batch's mean says little about the next one's.
            weights = weights if incremental else weights / usual
        targets = unit_targets(decoder, part.encoded)
        if self.shuffle and raw.n_rows * raw.n_fields <= _SORT_UP_TO_VALUES:
            visits = visits[np.lexsort([*targets[visits].T, hash_rows(raw)[visits]])]
        is_raw = not (
            self.scale or incremental or self.warm_start or raw.schema or model.encoder.flagged.size
        )
        inputs = (is_raw and _without_copying(raw.values)) or model.inputs(raw, self.n_jobs)
        return Lesson(inputs, targets, visits, weights)

    def _units(self, lesson: Lesson, model: Model, pace: Pace, previous: Model | None) -> Units:
        [kept] = model.network.architecture.matrices(model.network.weights)
        if previous is None:
            units = Units(lesson, kept, pace)
            units.remember(kept)
            return units
        # The pocket and the average lie apart from the weights that take the steps. Those are not saved.
        last = self.progress_
        is_same = self.solver_ == self.rule and np.array_equal(last.arrays.get("kept", ()), kept)
        units = Units(lesson, last.arrays["weights"] if is_same else kept, pace, last.epochs)
        units.remember(kept, last.steps if self.solver_ == self.rule else 0)
        return units

    def _teach(self, units: Units, epochs: int) -> int:
        """Train until the kept weights are right or the epochs are spent, and count their mistakes."""
        mistakes = units.mistakes
        with bar(epochs, self.progress) as show:
            while True:
                units.train(epochs - len(mistakes), self.trace, lambda: show(completed=len(mistakes)))
                # An epoch without mistakes proves nothing of an average, or of weights that moved during it.
                is_proved = not mistakes[-1] and self.rule in ("rosenblatt", "pocket")
                wrong = 0 if is_proved else units.count_wrong()
                if wrong and not mistakes[-1] and self.rule == "averaged":
                    # The weights will not change again, so their average can only tend to them.
                    units.remember(units.weights, units.steps)
                    return 0
                if not wrong or len(mistakes) == epochs:
                    return wrong

    def _record(self, progress: Progress, units: Units, n_examples: int, wrong: int) -> None:
        epochs = len(units.mistakes)
        shares = [count / n_examples for count in units.mistakes]
        progress.losses += shares
        progress.lowest_loss = min(progress.lowest_loss, *shares)
        progress.solver, progress.iterations, progress.steps = self.rule, epochs, units.steps
        progress.epochs += epochs
        progress.rows_seen += epochs * n_examples
        progress.kept_iteration, progress.cut_short = len(progress.losses), wrong > 0
        progress.arrays = {"weights": units.weights, "kept": units.kept}
        progress.stopped = (
            f"a unit was still wrong on {wrong:,} of {n_examples:,} examples at the limit, max_iter={epochs}"
            if wrong
            else "every example was right"
        )


def _without_copying(X: Any) -> Inputs | None:
    """A matrix that the engine can read as it is. A copy would take as long as several epochs."""
    if is_sparse(X):
        return Inputs(X.shape, X.data.ravel(), X.indices.astype(np.int32), X.indptr.astype(np.int64))
    return Inputs.dense(X) if X.dtype == FLOAT64 and X.flags.aligned else None
