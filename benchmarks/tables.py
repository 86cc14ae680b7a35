"""The benchmark tables, and the one way in which a model is scored on them."""

import csv
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from ranvier import DataWarning


class Table(NamedTuple):
    name: str
    classes: bool
    X: pd.DataFrame
    y: np.ndarray

    @classmethod
    def of(cls, name: str, classes: bool, frame: pd.DataFrame, target: str) -> "Table":
        """The rows in a fixed random order, 8,000 at most."""
        frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))[:8000]]
        return cls(name, classes, frame.drop(columns=target), frame[target].to_numpy())


class Result(NamedTuple):
    error: float
    log_loss: float
    seconds: float
    coverage: float = np.nan  # of 90% intervals, for a model that has them


def read_tables(data: Path, names: list[str] | None = None) -> Iterator[Table]:
    with (data / "tables/index.csv").open() as index:
        entries = [entry for entry in csv.DictReader(index) if names is None or entry["name"] in names]
    for entry in entries:
        frame = pd.read_csv(data / "tables" / entry["file"], keep_default_na=False, na_values=[""])
        yield Table.of(entry["name"], entry["task"] == "classification", frame, entry["target"])


def read_peer(path: Path, model: str) -> dict[str, Result]:
    peers = pd.read_csv(path).query("model == @model")
    return {row.table: Result(row.error, row.log_loss, row.seconds) for row in peers.itertuples()}


def score(table: Table, estimator: BaseEstimator, most_folds: int = 3) -> Result:
    """Row i is in fold i mod 3. Small tables average the three folds; others test on fold 0."""
    results = []
    for fold in range(most_folds if len(table.y) <= 2500 else 1):
        test = np.arange(len(table.y)) % 3 == fold
        start = time.perf_counter()
        model = clone(estimator).fit(table.X[~test], table.y[~test])
        seconds, wanted = time.perf_counter() - start, table.y[test]
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            predicted = model.predict(table.X[test])
            if table.classes:
                given = (model.predict_proba(table.X[test]) * (model.classes_ == wanted[:, None])).sum(axis=1)
                results.append((np.mean(predicted != wanted), -np.log(given.clip(1e-15)).mean(), seconds))
            else:
                error = np.sqrt(np.mean((predicted - wanted) ** 2)) / wanted.std()
                results.append((error, np.nan, seconds, *_coverage(model, table.X[test], wanted)))
    return Result(*np.mean(results, axis=0))


def _coverage(model: BaseEstimator, X: pd.DataFrame, wanted: np.ndarray) -> list[float]:
    if not hasattr(model, "predict_interval"):
        return []
    low, high = model.predict_interval(X, 0.9).T
    return [np.mean((low <= wanted) & (wanted <= high))]


def ratio(ours: dict[str, Result], theirs: dict[str, Result], field: str = "error") -> float:
    """The geometric mean over tables of (ours + 0.01) / (theirs + 0.01)."""
    ratios = [(getattr(ours[name], field) + 0.01) / (getattr(theirs[name], field) + 0.01) for name in ours]
    return float(np.exp(np.nanmean(np.log(ratios))))
