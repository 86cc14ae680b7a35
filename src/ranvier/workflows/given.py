"""From what a Python caller has to the rows and learners that the commands make of files."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier

from ranvier.data.cells import is_frame
from ranvier.data.ordering import one_a_row, read_groups, read_times
from ranvier.data.schema import Schema, list_some
from ranvier.data.sources import as_source, is_sparse, is_table
from ranvier.data.targets import distinct_labels, target_names
from ranvier.errors import InputError
from ranvier.estimators.answers import in_order, read_labels, read_numbers
from ranvier.estimators.base import ModelEstimator
from ranvier.estimators.dataset import Dataset
from ranvier.workflows.answered import require_estimator
from ranvier.workflows.learner import Learner
from ranvier.workflows.rows import Rows


def as_inputs(X: Any) -> Any:
    """`X` in a form that rows can be taken from. Its values and types stay as the estimator expects them."""
    if is_frame(X) or is_sparse(X):
        return X.tocsr() if is_sparse(X) else X
    column = nw.from_native(X, series_only=True, pass_through=True)
    array = column.to_numpy() if isinstance(column, nw.Series) else X
    return np.asarray(array) if np.ndim(array) not in (0, 2) else as_source(array)


def given_rows(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
) -> Rows:
    """`y`, `sample_weight`, `groups` and `time` may name columns of `X`. Only the times stay an input."""
    require_estimator(estimator)
    if groups is not None and time is not None:
        raise InputError("Rows can be split by `groups` or by `time`, but not by both.")
    X = as_inputs(X)
    names = {
        key: value if isinstance(value, str) else key for key, value in (("groups", groups), ("time", time))
    }
    time = np.arange(X.shape[0]) if time is True else _column(X, time)
    named = [value for value in (y, sample_weight, groups) if isinstance(value, str)]
    y, sample_weight, groups = (_column(X, value) for value in (y, sample_weight, groups))
    X = nw.from_native(X).drop(named).to_native() if named else X

    positions = np.arange(X.shape[0])
    data = Dataset.read(
        positions[:, None], y, sample_weight, read_labels if is_classifier(estimator) else read_numbers
    )
    given = y if hasattr(y, "name") or is_frame(y) else np.asarray(y.toarray() if is_sparse(y) else y)
    rows = Rows(X, pl.DataFrame([positions]), None, positions, given=given)
    if groups is not None:
        rows = replace(rows, groups=one_a_row(read_groups(groups, names["groups"]), "groups", len(rows)))
    if time is not None:
        rows = replace(rows, times=one_a_row(read_times(time, names["time"]), "time", len(rows)))
    if len(data.y) < len(rows):
        rows = rows.take(data.X[:, 0])
        # Its blanks may have changed the type of `y`, as from whole numbers to objects.
        rows = replace(rows, given=data.y) if data.y.ndim == 1 else rows
    return replace(rows, y=_targets(estimator, data), weights=data.weights)


def given_learner(estimator: Any, rows: Rows, seed: int, n_jobs: int | None) -> Learner:
    """An estimator without a seed gets `seed`, so that the result can be repeated anywhere."""
    if len(rows.labels) == 1:
        raise InputError(
            f"Classification needs rows of at least two classes, but all are {rows.labels[0]!r}."
        )
    estimator = clone(estimator)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    if isinstance(estimator, ModelEstimator) and estimator.n_jobs is None:
        estimator.set_params(n_jobs=n_jobs)
    try:
        schema = Schema.infer(rows.X) if len(rows.X.shape) == 2 and is_table(rows.X) else None
    except InputError:
        if isinstance(estimator, ModelEstimator):
            raise
        schema = None  # Another library's estimator may know what to do with such columns.
    return Learner(estimator, schema)


def _column(X: Any, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    names = nw.from_native(X).columns if is_frame(X) else []
    if value not in names:
        has = f"its columns are {list_some(names, 12)}" if names else "it is not a data frame"
        raise InputError(f"X has no column {value!r}: {has}.")
    column = nw.from_native(X, eager_only=True)[value]
    return column.to_native() if hasattr(column.to_native(), "name") else column.to_numpy()


def _targets(estimator: Any, data: Dataset) -> pl.DataFrame:
    if data.y.ndim == 1:
        labels, codes = distinct_labels(data.y)
        classes = np.asarray(getattr(estimator, "classes_", [])).tolist()
        known = {label: label for label in classes}  # 1.0 is 1
        spelled = pl.Series(
            (data.names or target_names(1))[0], [str(known.get(label, label)) for label in labels.tolist()]
        )
        return spelled.gather(codes).to_frame()
    values, names = data.y, data.names or target_names(data.y.shape[1])
    if isinstance(estimator, ModelEstimator) and estimator.__sklearn_is_fitted__():
        trained = estimator.model_.decoder.names
        if sorted(trained) == sorted(data.names) and trained:
            values, names = in_order(values, data.names, trained), trained
    return pl.DataFrame(values, list(names), orient="row").fill_nan(None)
