"""Levenberg-Marquardt against SciPy and NIST's certified fits, and the Bayesian solver on small tables."""

import re
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares
from sklearn.base import clone
from sklearn.ensemble import VotingRegressor

from benchmarks.tables import read_peer, read_tables, score
from ranvier import MLPRegressor

UNITS = 20
RESIDUALS = (0.35, 0.30, 0.29)  # root mean square, on the standardised target
SEEDS = range(3)
MOST_EVALUATIONS = 300
NIST_UNITS = {"ENSO": 25}


class _ArrivedError(Exception):
    pass


class Stopwatch:
    """The time at which each residual is first reached."""

    def __init__(self) -> None:
        self.start, self.times = time.perf_counter(), dict.fromkeys(RESIDUALS, np.inf)

    def note(self, residual: float) -> bool:
        for goal in RESIDUALS:
            if residual <= goal:
                self.times[goal] = min(self.times[goal], time.perf_counter() - self.start)
        return residual <= min(RESIDUALS)


def time_ranvier(X: np.ndarray, y: np.ndarray, first: np.ndarray, second: np.ndarray) -> Stopwatch:
    watch = Stopwatch()
    MLPRegressor.from_weights(
        [first[:-1], second[:-1]],
        [first[-1], second[-1]],
        activation="tanh",
        solver="lm",
        alpha=0,
        max_iter=MOST_EVALUATIONS,
        warm_start=True,
        callback=lambda model: watch.note(np.sqrt(2 * model.loss_)),
    ).fit(X, y)
    return watch


def time_scipy(X: np.ndarray, y: np.ndarray, first: np.ndarray, second: np.ndarray, method: str) -> Stopwatch:
    inputs = np.column_stack([X, np.ones(len(X))])
    jacobian = np.ones((first.size + second.size, len(X)))
    columns = np.ascontiguousarray(inputs.T)[:, None]
    watch = Stopwatch()

    def hidden(weights: np.ndarray) -> np.ndarray:
        return np.tanh(weights[: first.size].reshape(first.shape).T @ inputs.T)

    def residuals(weights: np.ndarray) -> np.ndarray:
        errors = weights[first.size : -1] @ hidden(weights) + weights[-1] - y
        if watch.note(np.sqrt(np.mean(errors**2))):
            raise _ArrivedError
        return errors

    def slopes(weights: np.ndarray) -> np.ndarray:
        jacobian[first.size : -1] = values = hidden(weights)
        deltas = (1 - values**2) * weights[first.size : -1, None]
        np.multiply(columns, deltas, out=jacobian[: first.size].reshape(*first.shape, -1))
        return jacobian.T

    with suppress(_ArrivedError):
        start = np.concatenate([first, second], axis=None)
        least_squares(residuals, start, slopes, method=method, max_nfev=MOST_EVALUATIONS)
    return watch


def race_scipy(data: Path) -> None:
    table = np.loadtxt(data / "tables/kin8nm.csv", delimiter=",", skiprows=1)
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    X, y = table[:, :-1].copy(), table[:, -1].copy()
    MLPRegressor(solver="lm", max_iter=1).fit(X, y)
    watches = []
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        start = (
            X,
            y,
            random.uniform(-0.5, 0.5, (X.shape[1] + 1, UNITS)),
            random.uniform(-0.5, 0.5, (UNITS + 1, 1)),
        )
        watches.append([time_scipy(*start, "lm"), time_scipy(*start, "trf")])
        time.sleep(0.2)  # BLAS's threads spin for a while
        watches[-1].append(time_ranvier(*start))
    print("| Residual | SciPy `lm`, s | SciPy `trf`, s | Ranvier, s | Lead |\n|---|---|---|---|---|")
    for goal in RESIDUALS:
        times = np.median([[watch.times[goal] for watch in row] for row in watches], axis=0)
        print(
            f"| {goal:.2f} | {' | '.join(f'{one:.3f}' for one in times)} | {min(times[:2]) / times[2]:.1f}x |"
        )


def fit_nist(data: Path) -> None:
    print("| File | Units | Residual / certified: median | worst of 5 seeds |\n|---|---|---|---|")
    for path in sorted((data / "classic/nist").glob("*.dat")):
        text, units = path.read_text(), NIST_UNITS.get(path.stem, 10)
        certified = float(re.search(r"Residual Standard Deviation:\s+(\S+)", text)[1])
        y, X = np.hsplit(np.loadtxt(text.splitlines()[60:]), [1])
        model = MLPRegressor(hidden_layer_sizes=(units,), activation="tanh", solver="lm")
        errors = [model.set_params(random_state=seed).fit(X, y).predict(X) - y[:, 0] for seed in range(5)]
        ratios = np.sqrt(np.mean(np.square(errors), axis=1)) / certified
        print(f"| {path.stem} | {units} | {np.median(ratios):.2f} | {ratios.max():.2f} |")


def average_bayes(data: Path) -> None:
    one = MLPRegressor(hidden_layer_sizes=(UNITS,), activation="tanh", solver="bayes")
    four = VotingRegressor([(str(seed), clone(one).set_params(random_state=seed)) for seed in range(4)])
    realmlp = read_peer(data / "tables/peers.csv", "realmlp")
    print("| Table | Error | RealMLP's | Seconds for four nets |\n|---|---|---|---|")
    for table in read_tables(data, ["yacht", "energy", "concrete"]):
        result = score(table, four)
        print(
            f"| {table.name} | {result.error:.4f} | {realmlp[table.name].error:.4f} | {result.seconds:.1f} |"
        )


def main(data: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        for part in (race_scipy, fit_nist, average_bayes):
            part(data)
            print()
