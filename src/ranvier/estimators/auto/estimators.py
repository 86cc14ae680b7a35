"""The scikit-learn contract around the search."""

import math
import time
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import joblib
import numpy as np

from ranvier.committee import Committee
from ranvier.data.encoder import Encoder
from ranvier.data.intervals import Intervals
from ranvier.data.raw import Raw
from ranvier.data.schema import Schema
from ranvier.data.splits import coincide_by_chance
from ranvier.data.targets import Classes, Decoder, Numbers, usual_loss
from ranvier.data.wild_values import without_wild_values
from ranvier.engine.codes import Loss
from ranvier.errors import InputError
from ranvier.estimators import checks
from ranvier.estimators.auto.kinds import EFFORTS
from ranvier.estimators.auto.portfolio import FEWEST_ROWS_TO_SPLIT
from ranvier.estimators.auto.search import Found, search
from ranvier.estimators.auto.table import Table
from ranvier.estimators.auto.trials import Terms
from ranvier.estimators.base import Classifier, ModelEstimator, Regressor
from ranvier.estimators.class_weights import CLASS_WEIGHT, weigh_classes
from ranvier.estimators.dataset import Dataset, merge_duplicates
from ranvier.estimators.problems import LossChoice, Part, encode_examples
from ranvier.estimators.stored import Stored
from ranvier.estimators.watchers import bar
from ranvier.formats.checkpoint import Checkpoint
from ranvier.solvers.blas import serial_blas
from ranvier.solvers.progress import Progress

# In so few rows, chance would otherwise decide whether a weight of 2 and a repeated row give one model.
_MERGE_UP_TO_ROWS = 100


@dataclass(repr=False, eq=False)
class Auto(ModelEstimator):
    _: KW_ONLY
    effort: str = "normal"
    time_limit: float | None = None
    random_state: Any = None
    progress: bool = False
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, checks.Allowed]] = {
        "effort": checks.one_of(EFFORTS),
        "time_limit": checks.NONE | checks.POSITIVE,
        "random_state": checks.SEED,
        "progress": checks.FLAG,
        "n_jobs": checks.JOBS,
    }

    # What the classifier and the regressor each supply.

    def _decoder(self, data: Dataset) -> Decoder:
        raise NotImplementedError

    def _intervals(
        self, encoder: Encoder, decoder: Any, y: np.ndarray, table: Table, found: Found
    ) -> tuple[Intervals, ...]:
        return ()

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        checkpoint: Checkpoint | None = None,
        schema: Schema | None = None,
        stored: Stored | None = None,
    ) -> Self:
        """Train on `X` (rows, columns) and `y` (rows,) or (rows, targets).

        `X` is an array, a sparse matrix or a data frame, and may have blanks and text. Give
        `groups`, such as each row's patient, if new rows will come from other groups. With a `checkpoint`,
        training is saved as it goes, and can be resumed. A `schema` says what the columns of `X` mean,
        which is otherwise inferred. `stored` is for `ranvier fit`: the rest of a table that `X` is a
        sample of.
        """
        checks.check_parameters(self, self._rules)
        if checkpoint and self.time_limit:
            raise InputError(
                "A fit under a `time_limit` cannot be repeated exactly, so it takes no `checkpoint`."
            )
        deadline = time.monotonic() + (self.time_limit or math.inf)
        data = Dataset.read(X, y, sample_weight, self._read_answers, groups)._replace(stored=stored)
        data.warn_of_blank_targets()
        raw = without_wild_values(Raw.infer(data.X, schema), data.y)
        if raw.n_rows <= _MERGE_UP_TO_ROWS and not stored and not coincide_by_chance(raw):
            raw, data = merge_duplicates(raw, data)
        encoder, decoder = data.encoder(raw), self._decoder(data)
        loss, part = usual_loss(decoder), Part(raw, decoder.encode(data.y), data.weights)
        part = weigh_classes(self._class_weight, decoder, part, data.to_balance(decoder, part))
        unit = part.usual_weight(np.arange(raw.n_rows))
        examples = encode_examples(
            encoder, decoder, LossChoice(loss), part, np.dtype(np.float32), unit, self.n_jobs
        )
        table = Table(examples, decoder.n_outputs, decoder.link, data.units(raw), unit)
        if table.n_groups < (FEWEST_ROWS_TO_SPLIT if groups is None else 2):
            # A few settings measured many times over are no copies. New rows will have the same ones.
            table = replace(table, groups=np.arange(raw.n_rows))
        if stored:
            windows = partial(stored.windows, encoder, decoder, loss, unit, self._class_weight)
            table = replace(table, stored=windows)

        seed, fingerprint = checks.draw_seed(self.random_state), ""
        if checkpoint:
            fingerprint = joblib.hash([self.effort, self.random_state, examples, table.groups])
            seed = checkpoint.begin(fingerprint, Progress(seed)).seed
        with bar(shown=self.progress) as show, serial_blas():
            found = search(
                table, EFFORTS[self.effort], Terms(seed, deadline, self.n_jobs, checkpoint, fingerprint, show)
            )
        committee = Committee(
            encoder, found.members, decoder, self._intervals(encoder, decoder, data.y, table, found)
        )
        self._restore(committee, Progress(seed, stopped="it reached its time limit" * found.out_of_time))
        return self

    def _restore(self, model: Committee, progress: Progress) -> None:
        if not isinstance(model, Committee):
            raise InputError(f"An {type(self).__name__} has a committee of networks.")
        super()._restore(model, progress)
        self.members_, self.stop_reason_ = model.describe_members(), progress.stopped


@dataclass(repr=False, eq=False)
class AutoClassifier(Classifier, Auto):
    """The best networks that can be fitted to a table quickly, for two classes, many, or several at once.

    It takes raw data, and has nothing to tune. docs/auto.md describes the parameters and the method.
    `X` is (rows, columns), and `y` is (rows,) of labels or (rows, labels) of 0 and 1.

    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> AutoClassifier(random_state=0).fit(X, ["same", "differ", "differ", "same"]).predict([[1, 0]]).tolist()
    ['differ']
    """

    _: KW_ONLY
    class_weight: dict[Any, float] | str | None = None

    _rules = Auto._rules | {"class_weight": CLASS_WEIGHT}

    def _decoder(self, data: Dataset) -> Decoder:
        return Classes.fit(data.y, data.names)


@dataclass(repr=False, eq=False)
class AutoRegressor(Regressor, Auto):
    """The best networks that can be fitted to a table quickly, for one or more quantities.

    It takes raw data, and has nothing to tune. docs/auto.md describes the parameters and the method.
    `X` is (rows, columns), and `y` is (rows,) or (rows, targets).

    >>> x = np.linspace(0, 6, 100)
    >>> AutoRegressor(random_state=0).fit(x[:, None], np.sin(x)).score(x[:, None], np.sin(x)) > 0.99
    True
    """

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Low and high ends, between which a share `coverage` of new observations fall.

        The shape is (rows, 2), or (rows, targets, 2) if there are several.
        """
        bounds = self.model_.bounds(X, self._answer(X, False), coverage)
        return bounds[:, 0] if self.n_outputs_ == 1 else bounds

    def _decoder(self, data: Dataset) -> Decoder:
        return Numbers.fit(data.y, data.weights, Loss.squared_error, "identity", True, data.names)

    def _intervals(
        self, encoder: Encoder, decoder: Numbers, y: np.ndarray, table: Table, found: Found
    ) -> tuple[Intervals, ...]:
        if not found.held_rows.size:
            return ()
        pairs = zip(decoder.decode(found.held_scores).T, y[found.held_rows].T, strict=True)
        held = table.weights(found.held_rows), table.examples.inputs, found.held_rows, encoder.blank_marks()
        return tuple(Intervals.fit_with_blanks(predicted, wanted, *held) for predicted, wanted in pairs)
