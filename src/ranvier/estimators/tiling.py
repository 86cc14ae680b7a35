"""`TilingClassifier`: a network of threshold units that grows until it is right on every row."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ranvier import limits
from ranvier.data.raw import Raw
from ranvier.data.schema import Schema
from ranvier.data.sources import as_source
from ranvier.data.targets import Classes
from ranvier.engine.threshold_runner import FLOAT64
from ranvier.errors import DataWarning
from ranvier.estimators import checks
from ranvier.estimators.answers import read_labels
from ranvier.estimators.dataset import Dataset, merge_duplicates
from ranvier.estimators.threshold import ThresholdClassifier, unit_targets
from ranvier.estimators.watchers import bar
from ranvier.model import Model
from ranvier.solvers.progress import Progress
from ranvier.solvers.tiling import Table, grow, totals


@dataclass(repr=False, eq=False)
class TilingClassifier(ThresholdClassifier):
    """Grows layers of threshold units, each trained by the pocket rule, until every training row is right.

    Where rows have the same inputs but different classes, it learns their majority and warns. It has at
    most `max_layers` hidden layers, and `max_iter` epochs for a unit. docs/classical.md has the details.

    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> network = TilingClassifier(random_state=0).fit(X, [0, 1, 1, 0])
    >>> network.hidden_layer_sizes_, network.predict(X).tolist()
    ((2,), [0, 1, 1, 0])
    """

    _: KW_ONLY
    max_layers: int = 12
    max_iter: int | None = None
    random_state: Any = None
    progress: bool = False
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, checks.Allowed]] = {
        "max_layers": checks.Allowed(
            f"a whole number from 2 to {limits.MAX_LAYERS - 1}",
            lambda value: checks.INTEGER.holds(value) and 2 <= value < limits.MAX_LAYERS,
        ),
        "max_iter": checks.NONE | checks.COUNT,
        "random_state": checks.SEED,
        "progress": checks.FLAG,
        "n_jobs": checks.JOBS,
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, schema: Schema | None = None) -> Self:
        """Grow a network for `X` (rows, columns) and `y` (rows,), or (rows, labels) of 0 and 1.

        `X` is an array, a sparse matrix or a data frame, and may have blanks and text. A `schema` says
        what its columns mean, which is otherwise inferred.
        """
        checks.check_parameters(self, self._rules)
        data = Dataset.of(as_source(X), y, sample_weight, read_labels)
        raw, decoder = Raw.infer(data.X, schema), Classes.fit(data.y, data.names)
        merged, distinct = merge_duplicates(raw, data)
        encoder = distinct.encoder(merged)
        limits.require_memory(
            48 * raw.n_rows * encoder.n_inputs, f"Tiling {raw.n_rows:,} rows", "Use fewer rows or columns."
        )
        inputs = encoder.encode(raw, FLOAT64, self.n_jobs).take(np.arange(raw.n_rows))
        targets = unit_targets(decoder, decoder.encode(data.y))
        weights = np.ones(raw.n_rows) if data.weights is None else data.weights
        table, groups, outvoted = _consistent_table(inputs, targets, weights, decoder)

        # The pocket rule's steps are in these units. A power of two rounds nothing.
        unit = 2.0 ** (np.frexp(np.median((table.yes + table.no).max(axis=1)))[1] - 1)
        table = Table(table.inputs, table.yes / unit, table.no / unit)
        progress = Progress(checks.draw_seed(self.random_state), "tiling", stopped="every example was right")
        with bar(shown=self.progress) as show:
            network, errors, memorised = grow(
                table,
                self.max_layers,
                self.max_iter and int(self.max_iter),
                np.random.default_rng(progress.seed),
                lambda layer, units: show(completed=units, description=f"units in layer {layer}"),
            )
        progress.losses = [error * unit / (weights.sum() * decoder.n_outputs) for error in errors]
        progress.lowest_loss, progress.iterations, progress.kept_iteration = 0, len(errors), len(errors)
        progress.state = {"memorised": memorised, "outvoted": int(outvoted.sum())}
        if outvoted.any():
            progress.stopped = (
                f"only contradictions were left: {outvoted.sum():,} of {raw.n_rows:,} rows have the inputs "
                "of others with a different class"
            )
            row = outvoted.argmax()
            other = ((groups == groups[row]) & ((targets ^ targets[row]) == 1).any(axis=1)).argmax()
            first, second = data.as_given(np.sort([row, other])) + 1
            warnings.warn(
                f"Tiling stopped because {progress.stopped}. Rows {first:,} and {second:,} contradict each "
                "other, for one. No network is right on both, so each such set gets its majority's class.",
                DataWarning,
                stacklevel=2,
            )
        self._restore(Model(encoder, network, decoder), progress)
        return self

    def _restore(self, model: Model, progress: Progress) -> None:
        super()._restore(model, progress)
        self.converged_ = not progress.state.get("outvoted")
        self.n_memorised_ = int(np.nan_to_num(progress.state.get("memorised", 0)))


def _consistent_table(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, decoder: Classes
) -> tuple[Table, np.ndarray, np.ndarray]:
    """The distinct rows with their majority's targets, each row's place among them, and the outvoted."""
    distinct, groups = np.unique(inputs, axis=0, return_inverse=True)
    yes, no = (totals(groups, (targets == wanted) * weights[:, None]) for wanted in (1, 0))
    if decoder.link == "softmax":
        fires = yes.argmax(axis=1, keepdims=True) == np.arange(decoder.n_outputs)
    else:
        fires = yes > no
    table = Table(distinct, (yes + no) * fires, (yes + no) * ~fires)
    return table, groups, (targets == 1 - fires[groups]).any(axis=1)
