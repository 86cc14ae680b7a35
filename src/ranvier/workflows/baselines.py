"""scikit-learn's classical learners, set up to do their best on a raw table."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import dummy, ensemble, linear_model, multioutput, neighbors, tree
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import has_fit_parameter

from ranvier.data.encoder import Encoder
from ranvier.data.raw import Raw
from ranvier.data.schema import Schema
from ranvier.data.sources import as_source, is_sparse
from ranvier.data.splits import copy_groups, first_of_each, hold_out
from ranvier.data.wild_values import without_wild_values
from ranvier.estimators.answers import read_labels, read_numbers
from ranvier.estimators.encoded import encoded_matrix
from ranvier.estimators.workers import one_openmp_thread
from ranvier.workflows.answered import Question

_KERNEL_NEIGHBOURS = 100
_FEWEST_TO_CHOOSE_BY = 20
_VALIDATION_ROWS = 1000


class Reach(NamedTuple):
    """How large a table it can take in some seconds a fit."""

    most_rows: int
    most_values: float  # training rows times inputs
    is_simpler: bool = True  # than a network
    searches_rows: bool = False  # for each prediction


# From the simplest.
KINDS = {
    "baseline": Reach(2**62, np.inf),
    "linear": Reach(200_000, 2e7),
    "tree": Reach(100_000, 2e6),
    "neighbours": Reach(20_000, 4e6, searches_rows=True),
    "kernel": Reach(20_000, 4e6, searches_rows=True),
    "boosted trees": Reach(200_000, 4e6, is_simpler=False),
}


def _gaussian(width: float, distances: np.ndarray) -> np.ndarray:
    """Nadaraya and Watson's weights, whose bandwidth is a share of the farthest neighbour's distance."""
    squares = (distances.astype(float) / (width * distances.max(axis=1, keepdims=True) + 1e-12)) ** 2
    return np.exp(squares.min(axis=1, keepdims=True) - squares)


def _setup(kind: str, classes: bool, n_rows: int, seed: int) -> tuple[Any, dict[str, list[Any]]]:
    """An estimator, and the values to choose its main setting from."""
    if kind == "baseline":
        return dummy.DummyClassifier() if classes else dummy.DummyRegressor(), {}
    if kind == "linear" and classes:
        return linear_model.LogisticRegression(max_iter=500), {"C": [1, 0.03, 30]}
    if kind == "linear":
        return linear_model.Ridge(), {"alpha": [1, 0.01, 100]}
    if kind == "tree":
        grown = tree.DecisionTreeClassifier(criterion="entropy") if classes else tree.DecisionTreeRegressor()
        return grown.set_params(random_state=seed), {"min_samples_leaf": [1, 4, 16, 64]}
    if kind == "boosted trees":
        boosted = (
            ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
        )
        # Its own early stopping would fail on a class with one row.
        leaf = int(np.clip(n_rows // 20, 1, 20))
        return boosted(min_samples_leaf=leaf, early_stopping=False, random_state=seed), {}
    near = neighbors.KNeighborsClassifier if classes else neighbors.KNeighborsRegressor
    most = max(n_rows // 2, 1)
    if kind == "neighbours":
        return near(min(5, most)), {"n_neighbors": [count for count in (5, 1, 15, 45) if count <= most]}
    kernels = [partial(_gaussian, width) for width in (0.3, 0.15, 0.6)]
    return near(min(_KERNEL_NEIGHBOURS, most), weights=kernels[0]), {"weights": kernels}


@dataclass(repr=False, eq=False)
class Baseline(BaseEstimator):
    """One of `KINDS`, on the inputs that a network would get. It tunes itself within its training rows."""

    kind: str
    question: Question
    random_state: int = 0

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, schema: Schema | None = None
    ) -> Self:
        classes, raw = self.question.has_classes, Raw.infer(_as_table(X), schema)
        wanted = (read_labels if classes else read_numbers)(y, raw.n_rows).values
        raw = without_wild_values(raw, wanted)
        self.encoder_ = Encoder.fit(raw, sample_weight)
        wanted = wanted[:, 0] if wanted.shape[1:] == (1,) else wanted
        model, choices = _setup(self.kind, classes, raw.n_rows, self.random_state)
        weighs = sample_weight is not None and has_fit_parameter(model, "sample_weight")
        if wanted.ndim == 2:
            model = (multioutput.MultiOutputClassifier if classes else multioutput.MultiOutputRegressor)(
                model
            )
            choices = {f"estimator__{name}": values for name, values in choices.items()}
        inputs, weights = self._inputs(raw), {"sample_weight": sample_weight} if weighs else {}
        # The folds are spread over the cores already.
        with one_openmp_thread():
            if choices and raw.n_rows >= _FEWEST_TO_CHOOSE_BY and (splits := self._splits(raw, groups)):
                # GridSearchCV resets the warning filters, which other threads share.
                scorer = check_scoring(model, None if classes else "neg_mean_squared_error")

                def merit(setting: dict[str, Any]) -> float:
                    total = 0.0
                    for rows, held in splits:
                        some = {name: values[rows] for name, values in weights.items()}
                        model.set_params(**setting).fit(inputs[rows], wanted[rows], **some)
                        total += scorer(model, inputs[held], wanted[held])
                    return total

                model.set_params(**max(ParameterGrid(choices), key=merit))
            self.model_ = model.fit(inputs, wanted, **weights)
        self.classes_ = getattr(model, "classes_", None)
        return self

    def _splits(self, raw: Raw, groups: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
        """Groups or copies stay on one side, or the nearest neighbour would always win."""
        groups = copy_groups(raw) if groups is None else first_of_each(groups)
        random = np.random.default_rng(self.random_state)
        share = min(0.25, _VALIDATION_ROWS / raw.n_rows)
        masks = [
            hold_out(groups, None, share, random) for _ in range(3 if raw.n_rows < _VALIDATION_ROWS else 1)
        ]
        return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks if 0 < held.mean() < 0.5]

    def _inputs(self, raw: Raw) -> Any:
        if self.kind == "baseline":
            return np.zeros((raw.n_rows, 1))
        matrix = encoded_matrix(self.encoder_, raw, 1)
        return matrix.toarray() if is_sparse(matrix) and self.kind == "boosted trees" else matrix

    def _ask(self, method: Any, X: Any) -> Any:
        with one_openmp_thread():
            return method(self._inputs(self.encoder_.read(_as_table(X))))

    def predict(self, X: Any) -> np.ndarray:
        return self._ask(self.model_.predict, X)

    def predict_proba(self, X: Any) -> Any:
        return self._ask(self.model_.predict_proba, X)


def _as_table(X: Any) -> Any:
    return as_source(X.reshape(X.shape[0], -1) if len(X.shape) > 2 else X)
